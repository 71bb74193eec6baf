//! From files of text to the token ids of a training step.
//!
//! [`read`] turns each format into [`Dialogue`]s. The [`tasks`] learn a [`Tokenizer`] and store a
//! [`Corpus`] of token ids. A [`Sampler`] then gives any step's batch of one loss.

mod clean;
mod corpus;
mod encode;
mod fingerprint;
mod leaks;
mod retrieve;
mod row;
mod sample;
mod shards;
pub mod tasks;
mod text_sample;
mod versioned;

pub use corpus::Corpus;
pub use row::{SpokenTurn, Window};
pub use sample::{Batch, Discrimination, Sampler, Sampling, Totals, Translation, held_out};
