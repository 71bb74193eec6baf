//! Converts between the folders that Hugging Face holds published models in, and mmt's models.
//!
//! A family of models, such as T5 or Marian, is a table of tensor names. [`read`] follows the
//! table one way, and [`export()`] the other. An [`Imported`] model can then be fitted to a
//! job's languages and text, and saved.
//!
//! ```
//! use mmt_convert::{NamedLanguages, import};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("config.json"), r#"{"model_type": "gpt2"}"#)?;
//! match import(folder.path(), &folder.path().join("model"), NamedLanguages::default()) {
//!     Ok(model) => panic!("imported {} parameters", model.parameter_count()),
//!     Err(error) => assert!(error.to_string().contains(r#"and mmt imports "t5", "#)),
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod error;
mod export;
mod family;
mod folder;
mod imported;
mod output;
mod tensors;
mod weights;

pub use crate::error::{Error, Result};
pub use crate::export::{Tool, export};
pub use crate::folder::NamedLanguages;
pub use crate::imported::{Imported, import, read};
