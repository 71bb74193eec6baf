//! From turns to tokens, on all cores.

use mmt_dialogue::normalize::{Punctuation, normalize};
use mmt_dialogue::random::{hash, mix};
use mmt_dialogue::words::count_normalized_words;
use mmt_dialogue::{Dialogue, Result, Side};
use mmt_spec::Languages;
use mmt_tokenizer::Tokenizer;
use rayon::prelude::*;

/// The hash of a turn's normalised text on each side, by which turns are compared.
pub(crate) type Keys = [u64; 2];
/// The key of a side that has no text.
pub(crate) const NO_TEXT: u64 = 0;

/// What is worked out for one turn by itself.
#[derive(Default)]
pub(crate) struct Encoded {
    /// By [`Side`].
    pub tokens: [Vec<u32>; 2],
    pub keys: Keys,
    /// Equal for turns that the model cannot tell apart.
    pub identity: u64,
    /// Of the longer side.
    pub words: usize,
}

/// Each dialogue with its part of what [`Encoder::encode`] gave.
pub(crate) fn by_dialogue<'a>(
    dialogues: &'a [Dialogue],
    mut encoded: &'a [Encoded],
) -> impl Iterator<Item = (&'a Dialogue, &'a [Encoded])> {
    dialogues.iter().map(move |dialogue| {
        (dialogue, encoded.split_off(..dialogue.turns.len()).expect("each turn was encoded"))
    })
}

pub(crate) struct Encoder<'a> {
    tokenizer: &'a Tokenizer,
    source_language: &'a str,
    punctuation: [Punctuation; 2],
}

impl<'a> Encoder<'a> {
    pub fn new(tokenizer: &'a Tokenizer, Languages { source, target }: &'a Languages) -> Self {
        let punctuation = [source, target].map(|language| Punctuation::of(language));
        Self { tokenizer, source_language: source, punctuation }
    }

    /// Each turn of the dialogues, in order. A model that learnt from text as it was typed never
    /// gets it normalised, whatever `may_normalize` says.
    pub fn encode(&self, dialogues: &[Dialogue], may_normalize: bool) -> Result<Vec<Encoded>> {
        let normalizes = may_normalize && self.tokenizer.normalizes();
        let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
        let texts: Vec<_> = turns.map(|turn| turn.sides(self.source_language)).collect();
        texts.into_par_iter().map(|texts| self.turn(texts, normalizes)).collect()
    }

    fn turn(&self, texts: [&str; 2], normalizes: bool) -> Result<Encoded> {
        let mut turn = Encoded::default();
        for side in [Side::Source, Side::Target] {
            let typed = texts[side.index()].trim();
            let normal = normalize(typed, self.punctuation[side.index()]);
            let text = if normalizes { &normal } else { typed };
            turn.tokens[side.index()] = self.tokenizer.encode(text, side)?;

            let key = if normal.is_empty() { NO_TEXT } else { hash(&normal) };
            turn.keys[side.index()] = key;
            turn.identity = mix(turn.identity, if text == normal { key } else { hash(text) });
            turn.words = turn.words.max(count_normalized_words(&normal));
        }
        Ok(turn)
    }
}
