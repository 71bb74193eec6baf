//! Converts between the folders that Hugging Face holds published models in, and mmt's models.
//!
//! A family of models, such as Marian (OPUS-MT), is a table of tensor names. [`import`] reads the
//! table one way, and [`export_weights`] the other.
//!
//! ```
//! use mmt_convert::{NamedLanguages, import};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("config.json"), r#"{"model_type": "gpt2"}"#)?;
//! match import(folder.path(), &folder.path().join("model"), NamedLanguages::default()) {
//!     Ok(model) => panic!("imported {} parameters", model.parameter_count()),
//!     Err(error) => assert!(error.to_string().ends_with(r#"and mmt imports "marian""#)),
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod error;
mod family;
mod folder;
mod tensors;
mod weights;

use std::path::Path;
use std::{fs, io};

use mmt_model::{Config, Heads, Model, Vocabulary};
use mmt_spec::files;
use mmt_tokenizer::Tokenizer;
use serde_json::Value;

pub use crate::error::{Error, Result};
use crate::family::Family;
pub use crate::folder::NamedLanguages;
use crate::tensors::Tensors;

/// Imports the model in `folder` into `output`, which must be new or empty, and stays so on a
/// failure. Where `languages` names none, the folder's own holds.
pub fn import(folder: &Path, output: &Path, languages: NamedLanguages) -> Result<Model> {
    if output.exists() && !fs::read_dir(output).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::in_file(output, "already exists; name a new folder"));
    }
    let config_file = folder.join(folder::CONFIG);
    let refuse = |problem| Error::in_file(&config_file, problem);
    let json: Value = folder::read_json(&config_file)?;
    let family = Family::find(&json["model_type"]).map_err(refuse)?;
    let (architecture, tokenizer) = (family.read)(folder, json)?;
    let vocabulary = Vocabulary {
        size: tokenizer.size(),
        sha256: tokenizer.digest().into(),
        special_tokens: tokenizer.special_tokens(),
    };
    let languages = languages.or_those_of(folder)?;
    let config = Config::new(languages, architecture, vocabulary, None, Heads::default());
    config.check().map_err(refuse)?;
    let model = Model::new(config);
    let weights = weights::import(&family, &model, Tensors::read(folder)?)?;
    save(&model, &weights, &tokenizer, output)
        .map_err(|cause| Error::Output { path: output.to_owned(), cause })?;
    Ok(model)
}

/// Gives the `model.safetensors` that holds a model's flat `weights` under the names of the family
/// called `model_type`. A model that the family cannot express, as one with context, is refused.
pub fn export_weights(model_type: &str, model: &Model, weights: &[f32]) -> Result<Vec<u8>> {
    weights::export(&Family::find(&model_type.into()).map_err(Error::Input)?, model, weights)
}

/// The folder appears whole or not at all.
fn save(model: &Model, weights: &[f32], tokenizer: &Tokenizer, output: &Path) -> io::Result<()> {
    let output = std::path::absolute(output)?;
    let parent = output.parent().unwrap_or(&output);
    fs::create_dir_all(parent)?;
    let scratch = tempfile::tempdir_in(parent)?;
    let draft = scratch.path().join(files::MODEL_DIR);
    model.save(&draft, weights).map_err(io::Error::other)?;
    tokenizer.save(&draft.join(files::TOKENIZER)).map_err(io::Error::other)?;
    fs::rename(draft, &output)
}
