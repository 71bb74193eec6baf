//! The Transformer with its context encoders, its task heads, beam search, and saved models.
//! Equation numbers are those of Zhou et al.'s MMT paper.
//!
//! A [`Model`] holds no weights. It knows where each parameter lies in a flat buffer, and records
//! forward passes on a [`mmt_ops::Tape`], which an engine runs and differentiates.

mod architecture;
mod config;
mod context;
mod decoder;
mod embedding;
mod encoder;
mod error;
mod losses;
mod model;
mod params;
pub mod peer;
mod row;
mod saved;
mod search;
mod stream;
mod sublayers;
#[cfg(test)]
mod tests;

pub use architecture::Architecture;
pub use config::{Config, Heads, Vocabulary};
pub use error::{Error, Result};
pub use losses::{Discrimination, Task, Translation};
pub use model::Model;
pub use search::{Hypothesis, Search};
