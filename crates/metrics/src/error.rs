//! Why there is no score.

use crate::word2vec;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is nothing to score")]
    NoHypotheses,
    #[error("there are no references to score against")]
    NoReferences,
    /// `set` counts from 1.
    #[error("there are {hypotheses} translations, but {lines} lines in reference {set}")]
    Unequal { hypotheses: usize, set: usize, lines: usize },
    #[error("no word occurs {} times, which a word vector needs", word2vec::MIN_COUNT)]
    NoWords,
}
