//! Loads a saved model's folder whole.

use std::path::Path;

use mmt_model::Model;
use mmt_spec::files;
use mmt_tokenizer::Tokenizer;

use crate::error::{Error, Result};

/// A model, its weights, and the tokenizer that it was trained with.
pub struct SavedModel {
    pub model: Model,
    pub weights: Vec<f32>,
    pub tokenizer: Tokenizer,
}

impl SavedModel {
    /// `folder` is the `model` of a stage's or a job's output.
    pub fn load(folder: &Path) -> Result<Self> {
        let (model, weights) = Model::load(folder)?;
        let tokenizer_file = folder.join(files::TOKENIZER);
        let tokenizer = Tokenizer::load(&tokenizer_file)?;
        let config = model.config();
        if tokenizer.digest() != config.vocabulary_sha256
            || tokenizer.size() != config.vocabulary_size
        {
            return Err(Error::Invalid(format!(
                "{}: is not the vocabulary that the model beside it was trained with; \
                 put back the model's own, or download the model again",
                tokenizer_file.display()
            )));
        }
        Ok(Self { model, weights, tokenizer })
    }
}
