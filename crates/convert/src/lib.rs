//! Turns a Marian (OPUS-MT) model, in the folder that Hugging Face holds it in, into a saved model.

mod config;
mod error;
mod tensors;
mod weights;

use std::path::Path;
use std::{fs, io};

use mmt_model::{Config, Heads, Model};
use mmt_spec::files;
use mmt_tokenizer::{SentencePiece, Tokenizer};

use crate::config::Marian;
pub use crate::config::NamedLanguages;
pub use crate::error::{Error, Result};
use crate::tensors::Tensors;

/// Imports the model in `folder` into `output`, which must be new or empty, and stays so on a
/// failure. Where `languages` names none, the folder's own holds.
pub fn import(folder: &Path, output: &Path, languages: NamedLanguages) -> Result<Model> {
    if output.exists() && !fs::read_dir(output).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::in_file(output, "already exists; name a new folder"));
    }
    let marian = Marian::read(folder)?;
    let special_tokens = marian.special_tokens();
    let tokenizer = SentencePiece::import(folder, marian.vocab_size, special_tokens)
        .map(Tokenizer::from)
        .map_err(|cause| Error::Input(cause.to_string()))?;
    let config = Config {
        languages: languages.or_those_of(folder)?,
        shape: marian.shape(),
        vocabulary_size: tokenizer.size(),
        vocabulary_sha256: tokenizer.digest().into(),
        special_tokens,
        context: None,
        heads: Heads::default(),
    };
    config.check().map_err(|problem| Error::in_file(&folder.join(config::FILE), problem))?;
    let model = Model::new(config);
    let weights = weights::convert(&model, &marian, Tensors::read(folder)?)?;
    save(&model, &weights, &tokenizer, output)
        .map_err(|cause| Error::Output { path: output.to_owned(), cause })?;
    Ok(model)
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
