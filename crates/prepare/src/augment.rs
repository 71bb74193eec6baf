//! Makes training turns more like the messages that a model meets in use.
//!
//! What happens to a turn follows from the seed, its corpus's direction and its place in the corpus.

mod noise;
mod terms;
mod words;

use std::fmt;
use std::ops::AddAssign;

use mmt_corpus::Corpus;
use mmt_dialogue::random::{hash, mix};
use mmt_dialogue::{Side, Turn};
use mmt_protect::{Protector, mark_terms};
use mmt_spec::{Augment, Languages};
use mmt_tokenizer::Tokenizer;

use self::terms::Terms;

pub(crate) struct Augmenter<'a> {
    shares: Augment,
    key: u64,
    languages: &'a Languages,
    tokenizer: &'a Tokenizer,
    /// What [`knows`] says of the commonest characters, since each answer runs the tokenizer.
    knows_ascii: [bool; 128],
    protector: Protector,
    terms: Terms,
}

/// How many turns got each kind of change.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes {
    spans: u64,
    glossary: u64,
    noise: u64,
}

impl<'a> Augmenter<'a> {
    /// `languages` is the direction of the result, which may be the opposite of the corpus's.
    pub fn new(
        shares: Augment,
        seed: u64,
        corpus: &Corpus,
        languages: &'a Languages,
        tokenizer: &'a Tokenizer,
    ) -> Self {
        let terms =
            if shares.glossary > 0.0 { Terms::learn(corpus, languages) } else { Terms::default() };
        let key = mix(mix(seed, hash(corpus.name())), hash(&languages.source));
        let knows_ascii = std::array::from_fn(|code| knows(tokenizer, char::from(code as u8)));
        let protector = Protector::new(languages);
        Self { shares, key, languages, tokenizer, knows_ascii, protector, terms }
    }

    /// Changes the turn that is at `index` in its corpus, if it is drawn and has text on both sides.
    pub fn change(&self, turn: &mut Turn, index: usize) -> Changes {
        let mut changes = Changes::default();
        let Turn { language, text, translation: Some(translation), .. } = turn else {
            return changes;
        };
        let [source, target] = match *language == self.languages.source {
            true => [text, translation],
            false => [translation, text],
        };
        if source.is_empty() || target.is_empty() {
            return changes;
        }
        // Each kind has its own draw, so one share does not move the turns that another changes.
        let draw = |kind: u64, share: f64| {
            let key = mix(mix(self.key, index as u64), kind);
            ((mix(key, 0) >> 11) as f64 / ((1_u64 << 53) as f64) < share).then(|| mix(key, 1))
        };

        if let Some(term) =
            draw(0, self.shares.glossary).and_then(|_| self.terms.find(source, target))
        {
            [*source, *target] = mark_terms(source, target, &[term]);
            // A term is there to be copied, so nothing more may change it.
            return Changes { glossary: 1, ..changes };
        }
        let knows = |character: char| match self.knows_ascii.get(character as usize) {
            Some(&known) => known,
            None => knows(self.tokenizer, character),
        };
        let mask = |key| self.protector.mask_pair(source, target, &knows, key);
        if let Some(masked) = draw(1, self.shares.spans).and_then(mask) {
            ([*source, *target], changes.spans) = (masked, 1);
        }
        if let Some(noisy) =
            draw(2, self.shares.noise).and_then(|key| noise::add(source, target, key))
        {
            (*source, changes.noise) = (noisy, 1);
        }
        changes
    }
}

/// Whether a model can both read and write the character.
fn knows(tokenizer: &Tokenizer, character: char) -> bool {
    let text = character.to_string();
    [Side::Source, Side::Target]
        .iter()
        .all(|&side| tokenizer.unknown_characters(&text, side).is_empty())
}

impl AddAssign for Changes {
    fn add_assign(&mut self, more: Self) {
        self.spans += more.spans;
        self.glossary += more.glossary;
        self.noise += more.noise;
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { spans, glossary, noise } = self;
        write!(f, "with masks: {spans}; with a glossary term: {glossary}; with noise: {noise}")
    }
}
