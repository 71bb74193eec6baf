//! What a job reports of its data. Each record shows as a line for people.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One of the user's files, as a job found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashedFile {
    pub path: PathBuf,
    pub size_bytes: u64,
    pub sha256: String,
}

/// A prepared corpus.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataReport {
    pub dialogues: u64,
    /// The number of turns, counting dropped ones that stay as context.
    pub turns: u64,
    /// The number of tokens in both languages.
    pub tokens: u64,
    pub dropped: Dropped,
}

/// How many turns training leaves out, each under the first reason that holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    /// Sentence pairs with text on one side only.
    pub empty_side: u64,
    /// Turns that `decontaminate` or `exclude` found in held-out data.
    pub excluded: u64,
    /// Turns with more words than `max_words`.
    pub too_long: u64,
    pub duplicate: u64,
    /// Rows that `where` left out, or that are in other languages, in all slices of the files.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub filtered: u64,
    /// Rows that `skip_bad_rows` left out, in all slices of the files.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub bad_rows: u64,
    /// Turns whose sides differ in length by more than `max_ratio`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub length_ratio: u64,
    /// Turns whose translation is a copy of the text.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub copy: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub wrong_language: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// How much of a validation or test corpus occurs in what training takes from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlap {
    pub held_out: String,
    pub training: String,
    /// The number of turns in `held_out`.
    pub turns: u64,
    /// How many of them match a training turn in either language.
    pub same_text: u64,
    /// How many of them match one training turn in both languages.
    pub same_pair: u64,
}

impl fmt::Display for DataReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dialogues, turns, tokens, dropped } = self;
        write!(f, "dialogues: {dialogues}; turns: {turns}; tokens: {tokens}")?;
        let reasons = [
            ("rows filtered out", dropped.filtered),
            ("bad rows left out", dropped.bad_rows),
            ("pairs dropped for an empty side", dropped.empty_side),
            ("dropped from training as held-out data", dropped.excluded),
            ("dropped from training for `max_words`", dropped.too_long),
            ("dropped from training as copies of their source", dropped.copy),
            ("dropped from training for `max_ratio`", dropped.length_ratio),
            ("dropped from training for a wrong language", dropped.wrong_language),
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
