//! From files of text to the token ids of a training step.
//!
//! [`read`] turns each format into [`Dialogue`]s. The [`tasks`] learn a [`Tokenizer`] and store a
//! [`Corpus`] of token ids. A [`Sampler`] then gives any step's batch of one loss.

mod corpus;
mod dialogue;
mod error;
mod fingerprint;
mod read;
mod row;
mod sample;
mod shards;
pub mod synthetic;
pub mod tasks;
mod tokenizer;
mod versioned;

pub use corpus::Corpus;
pub use dialogue::{Dialogue, Side, Turn};
pub use error::{Error, Result};
pub use read::{check, expand, read, read_lines, read_lines_from, read_stream};
pub use row::{ContextTurn, MAX_ROW_TOKENS, Row, SpokenTurn};
pub use sample::{Batch, Discrimination, Sampler, Sampling, Totals, Translation, held_out};
pub use tokenizer::Tokenizer;
