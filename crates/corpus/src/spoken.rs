//! A turn to translate, and how much of its dialogue a model reads with it.

use mmt_spec::{Context, ContextEncoder, Row};

/// What a model reads of the turns before an utterance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// How many earlier turns it reads. A plain Transformer reads none.
    pub turns: usize,
    /// Whether each turn is in the language in which it was spoken, or in the utterance's.
    pub as_spoken: bool,
}

impl From<usize> for Window {
    fn from(turns: usize) -> Self {
        Self { turns, as_spoken: false }
    }
}

impl From<Option<Context>> for Window {
    fn from(context: Option<Context>) -> Self {
        context.map_or(Self::from(0), |Context { encoder, turns }| Self {
            turns,
            as_spoken: encoder == ContextEncoder::Dia,
        })
    }
}

/// A turn to translate, with the text to score and show it by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpokenTurn<'a> {
    /// Its place among all turns of its corpus.
    pub index: usize,
    /// Its utterance is empty when `source` is.
    pub row: Row<'a>,
    /// The reference's tokens, cut to fit a row.
    pub target: &'a [u32],
    pub source: &'a str,
    pub reference: Option<&'a str>,
    /// The text of each turn of `row.context`.
    pub context: Vec<&'a str>,
    /// Whether the utterance was too long for a row, and lost its end.
    pub truncated: bool,
    /// Whether a turn of its context was left out for want of a translation.
    pub missing_context: bool,
}
