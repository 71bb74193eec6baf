//! The Transformer with its context encoders, its task heads, beam search, and saved models.
//! Equation numbers are those of Zhou et al.'s MMT paper.
//!
//! A [`Model`] holds no weights. It knows where each parameter lies in a flat buffer, and records
//! forward passes on a [`mmt_ops::Tape`], which an engine runs and differentiates.
//!
//! ```
//! use mmt_model::{Config, Heads, Model, Search, Vocabulary};
//! use mmt_ops::{Alone, Kernels, Part, open_cpu};
//! use mmt_spec::{Languages, Row};
//!
//! let languages = Languages { source: "en".into(), target: "de".into() };
//! let shape = mmt_spec::Model { width: 16, ffn: 32, heads: 2, ..Default::default() };
//! let vocabulary = Vocabulary { size: 50, sha256: String::new(), special_tokens: Default::default() };
//! let model = Model::new(Config::new(languages, shape.into(), vocabulary, None, Heads::default()));
//!
//! let mut engine = open_cpu(model.layout(), Kernels::Fused, Box::<Alone>::default())?;
//! engine.load(Part::Weights, &model.initial_weights(1))?;
//! let rows = [Row::new(Vec::new(), &[7, 8, 9])];
//! let best = model.translate(&mut *engine, &rows, Search { beam: 4, length_penalty: 0.6 })?;
//! assert!(!best[0].tokens.is_empty());
//! # Ok::<(), mmt_ops::Error>(())
//! ```

mod architecture;
mod config;
mod context;
mod decoder;
mod direction;
mod embedding;
mod encoder;
mod error;
mod heads;
mod inherit;
mod losses;
mod model;
mod params;
mod passage;
pub mod peer;
mod positions;
mod row;
mod saved;
mod search;
mod stream;
mod sublayers;
#[cfg(test)]
mod tests;
mod tuning;

pub use architecture::{
    Architecture, AttentionScale, Biases, ContextMixing, EmbeddingScale, Positions,
};
pub use config::{Config, Heads, Vocabulary};
pub use direction::{FormalityTags, Prompt};
pub use error::{Error, Result};
pub use heads::{Discrimination, Task};
pub use inherit::BY_TOKEN;
pub use losses::Translation;
pub use model::Model;
pub use saved::{verify_weights, write_tensors};
pub use search::*;
