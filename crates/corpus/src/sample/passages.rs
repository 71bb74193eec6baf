//! Cuts dialogues into passages, which are the samples of a `concat` model.
//!
//! A passage is a run of turns, and its loss counts them all. So an epoch costs about as much as a
//! sentence model's, where a sample for each turn would read every turn several times.

use std::ops::Range;

use mmt_dialogue::random::mix;
use mmt_spec::{ContextTurn, Formality, MAX_PASSAGE_TOKENS, Row};

use super::schedule::Size;
use super::{Sampling, Translation};
use crate::shards::Flag;
use crate::{Corpus, StoredTurn};

/// So many passages have the other party's turns only as they were written. A chat has them so
/// unless a model of the opposite direction translates them.
const UNTRANSLATED_SHARE: f32 = 0.5;
/// So many passages are told their formality. The others must infer it, as a chat's first turns do.
const TAGGED_SHARE: f32 = 0.5;

#[derive(Clone, Copy)]
pub(super) struct Passage {
    /// Its corpus's place in the pool.
    pub corpus: usize,
    /// The indexes of its first turn and its last, which is learnt.
    first: usize,
    last: usize,
    /// Bit n says whether the loss counts turn `first + n`.
    learnt: u16,
    is_untranslated: bool,
    formality: Option<Formality>,
}

/// Whether something that has the given chance happens, by `key`.
pub(super) fn happens(chance: f32, key: u64) -> bool {
    (key as f64) < f64::from(chance) * u64::MAX as f64
}

/// Gives the passages of the corpus at `place` in the pool. A turn is learnt in at most one of them,
/// and only if it `is_sample`.
pub(super) fn cut(
    corpus: &Corpus,
    place: usize,
    sampling: &Sampling,
    is_sample: &dyn Fn(StoredTurn) -> bool,
) -> Vec<Passage> {
    let (mut passages, mut rest) = (Vec::new(), corpus.turns().peekable());
    let key = mix(mix(sampling.key(), 2), place as u64);
    while let Some(first) = rest.next() {
        let mut turns = vec![first];
        turns.extend(std::iter::from_fn(|| rest.next_if(|turn| !turn.is_first())));
        let forms = turns.iter().map(|turn| turn.formality()).collect();
        let cutter = Cutter { turns, forms, place, key, sampling, is_sample };
        let mut start = 0;
        while let Some(passage) = cutter.next(start) {
            start = passage.last + 1 - first.index;
            passages.push(passage);
        }
    }
    passages
}

/// Works on one dialogue, and counts turns from its first.
struct Cutter<'a> {
    turns: Vec<StoredTurn<'a>>,
    forms: Vec<Option<Formality>>,
    place: usize,
    key: u64,
    sampling: &'a Sampling<'a>,
    is_sample: &'a dyn Fn(StoredTurn) -> bool,
}

impl Cutter<'_> {
    /// The next passage, which has no turn before `start`.
    fn next(&self, start: usize) -> Option<Passage> {
        let (count, window) = (self.turns.len(), self.sampling.window);
        let is_sample = |&at: &usize| (self.is_sample)(self.turns[at]);
        let is_own = |at: &usize| is_sample(at) && self.turns[*at].is(Flag::Spoken);
        let due = (start..count).find(is_sample)?;
        let key = mix(self.key, self.turns[due].index as u64);

        let history = if happens(window.dropout, mix(key, 0)) { 0 } else { window.turns };
        // The other party's turns go unlearnt only where they are the context of an own turn.
        let own = (due..count).take(history + 1).find(is_own);
        let own = own.filter(|_| happens(UNTRANSLATED_SHARE, mix(key, 1)));
        let first_learnt = own.unwrap_or(due);
        let is_learnt = |at: &usize| if own.is_some() { is_own(at) } else { is_sample(at) };

        let earliest = first_learnt.saturating_sub(history).max(start);
        let first = (earliest..first_learnt).find(|&at| self.fits(at..first_learnt + 1));
        let first = first.unwrap_or(first_learnt);
        let later = first_learnt + 1..count.min(first + history + 1);
        let mut learnt = vec![first_learnt];
        learnt.extend(later.take_while(|&at| self.fits(first..at + 1)).filter(is_learnt));
        let last = learnt[learnt.len() - 1];

        let formality = happens(TAGGED_SHARE, mix(key, 2)).then(|| self.form(&learnt, mix(key, 3)));
        // A turn of the other form stays as context, which teaches that the tag counts for more.
        learnt.retain(|&at| formality.zip(self.forms[at]).is_none_or(|(tag, own)| tag == own));
        Some(Passage {
            corpus: self.place,
            first: self.turns[first].index,
            last: self.turns[last].index,
            learnt: learnt.iter().fold(0, |bits, at| bits | 1 << (at - first)),
            is_untranslated: own.is_some(),
            formality,
        })
    }

    fn fits(&self, turns: Range<usize>) -> bool {
        let tokens = self.turns[turns].iter().map(|turn| turn.in_both_languages().passage_tokens());
        tokens.sum::<usize>() <= MAX_PASSAGE_TOKENS.min(self.sampling.tokens)
    }

    /// The last form in the `learnt` turns, or else the nearest round them. Turns without a form
    /// get one too, or a tag would come to mean that the translation addresses somebody.
    fn form(&self, learnt: &[usize], key: u64) -> Formality {
        let last = learnt[learnt.len() - 1];
        let nearest = (0..last).rev().chain(last..self.turns.len());
        let found = learnt.iter().rev().copied().chain(nearest).find_map(|at| self.forms[at]);
        found.unwrap_or(if happens(0.5, key) { Formality::Formal } else { Formality::Informal })
    }
}

impl Passage {
    pub fn sample<'a>(&self, corpus: &'a Corpus) -> Translation<'a> {
        let earlier = (self.first..self.last).map(|index| {
            let turn = corpus.turn(index);
            let both = turn.in_both_languages();
            let is_untranslated = self.is_untranslated && !turn.is(Flag::Spoken);
            ContextTurn {
                tokens: if is_untranslated { &[] } else { both.tokens },
                is_learnt: self.learnt >> (index - self.first) & 1 == 1,
                ..both
            }
        });
        let context = earlier.filter(|turn| !turn.target.is_empty()).collect();
        let last = corpus.turn(self.last).in_both_languages();
        let row = Row { context, utterance: last.tokens, formality: self.formality };
        Translation { row, target: last.target }
    }

    /// The tokens on its longer side, and those that its loss counts.
    pub fn size(&self, corpus: &Corpus) -> Size {
        let Translation { row, target } = self.sample(corpus);
        let sum = |tokens: &dyn Fn(&ContextTurn) -> usize| row.context.iter().map(tokens).sum();
        let source: usize = sum(&|turn| turn.tokens.len() + 1);
        let given: usize = sum(&|turn| turn.target.len() + 1);
        let learnt: usize = sum(&|turn| usize::from(turn.is_learnt) * (turn.target.len() + 1));
        [(source + row.utterance.len()).max(given + target.len()) + 1, learnt + target.len() + 1]
    }
}
