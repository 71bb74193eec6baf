//! What a job reports of its data. Each record shows as a line for people.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A prepared corpus.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataReport {
    pub dialogues: u64,
    /// With those that training drops from a chat, which stay as context.
    pub turns: u64,
    /// Of both languages.
    pub tokens: u64,
    pub dropped: Dropped,
}

/// How many turns training leaves out, each under the first reason that holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    /// Sentence pairs with text on one side only.
    pub empty_side: u64,
    /// The turns of dialogues that `exclude` found in a held-out corpus.
    pub excluded: u64,
    /// Over `max_words`.
    pub too_long: u64,
    pub duplicate: u64,
}

/// How much of a validation or test corpus occurs in what training takes from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlap {
    pub held_out: String,
    pub training: String,
    /// All those of `held_out`.
    pub turns: u64,
    /// Those whose text in either language is a training turn's.
    pub same_text: u64,
    /// Those whose texts in both languages are one training turn's.
    pub same_pair: u64,
}

impl fmt::Display for DataReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dialogues, turns, tokens, dropped } = self;
        write!(f, "dialogues: {dialogues}; turns: {turns}; tokens: {tokens}")?;
        let reasons = [
            ("pairs dropped for an empty side", dropped.empty_side),
            ("dropped from training by `exclude`", dropped.excluded),
            ("dropped from training for `max_words`", dropped.too_long),
            ("dropped from training as duplicates", dropped.duplicate),
        ];
        let mut met = reasons.into_iter().filter(|&(_, count)| count > 0);
        met.try_for_each(|(reason, count)| write!(f, "; {reason}: {count}"))
    }
}

impl fmt::Display for Overlap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { held_out, training, turns, same_text, same_pair } = self;
        write!(
            f,
            "{same_text} of the {turns} turns of {held_out} occur in {training}, \
             {same_pair} of them with the same translation"
        )
    }
}
