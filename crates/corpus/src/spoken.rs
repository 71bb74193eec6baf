//! A turn to translate, and how much of its dialogue a model reads with it.

use mmt_spec::{Context, ContextEncoder, Row};

/// What a model reads of the turns before an utterance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// How many earlier turns it reads. A plain Transformer reads none.
    pub turns: usize,
    pub reading: Reading,
    /// The share of training's translation samples in which it reads none.
    pub dropout: f32,
}

/// The language in which a model reads an earlier turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Source,
    /// The one in which the turn was spoken.
    AsSpoken,
    /// The target language, and the source language too if the turn has it.
    Both,
}

impl Reading {
    pub fn of(context: Context) -> Self {
        match context.encoder {
            ContextEncoder::Flat | ContextEncoder::Gate | ContextEncoder::MultiEncoder => {
                Self::Source
            }
            ContextEncoder::Dia => Self::AsSpoken,
            ContextEncoder::Concat => Self::Both,
        }
    }
}

impl From<usize> for Window {
    fn from(turns: usize) -> Self {
        Self { turns, reading: Reading::Source, dropout: 0.0 }
    }
}

impl From<Option<Context>> for Window {
    fn from(context: Option<Context>) -> Self {
        context.map_or(Self::from(0), |context| Self {
            turns: context.turns,
            reading: Reading::of(context),
            dropout: context.dropout.unwrap_or(0.0),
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
    /// The text of each turn of `row.context`. Of a turn in both languages, it is the source.
    pub context: Vec<&'a str>,
    /// Whether the utterance was too long for a row, and lost its end.
    pub truncated: bool,
    /// Whether a turn of its context was left out for want of a translation.
    pub missing_context: bool,
}
