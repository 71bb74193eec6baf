//! From files of text to the token ids of a training step.
//!
//! [`read`] turns each format into [`Dialogue`]s. The [`tasks`] learn a [`Tokenizer`] and store a
//! [`Corpus`] of token ids. A [`Sampler`] then gives any step's batch of one loss.

mod bpe;
mod clean;
mod corpus;
mod dialogue;
mod encode;
mod error;
mod fingerprint;
mod leaks;
mod normalize;
mod progress;
mod read;
mod retrieve;
mod row;
mod sample;
mod sentencepiece;
mod shards;
pub mod synthetic;
pub mod tasks;
mod text_sample;
mod tokenizer;
mod versioned;

pub use clean::count_words;
pub use corpus::Corpus;
pub use dialogue::*;
pub use error::{Error, Result};
pub use progress::Progress;
pub use read::*;
pub use row::{ContextTurn, MAX_ROW_TOKENS, Row, SpokenTurn, Window};
pub use sample::{Batch, Discrimination, Sampler, Sampling, Totals, Translation, held_out};
pub use sentencepiece::SentencePiece;
pub use tokenizer::Tokenizer;
