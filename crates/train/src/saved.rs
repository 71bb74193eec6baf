//! A saved model's folder: loading it whole, and bringing a user's into the artifacts.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use mmt_model::Model;
use mmt_spec::{CopyModelTask, HashModelTask, MODEL_FILES, Outcome, Role, files};
use mmt_tokenizer::Tokenizer;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::inputs::input;
use crate::{Error, Inputs, Result, stored};

/// A model and the tokenizer that it was trained with.
pub(crate) struct SavedModel {
    pub model: Model,
    pub weights: Vec<f32>,
    pub tokenizer: Tokenizer,
}

impl SavedModel {
    pub fn load(folder: &Path) -> Result<Self> {
        let (model, weights) = Model::load(folder)?;
        let tokenizer_file = folder.join(files::TOKENIZER);
        let tokenizer = Tokenizer::load(&tokenizer_file)?;
        let config = model.config();
        if tokenizer.digest() != config.vocabulary_sha256
            || tokenizer.size() != config.vocabulary_size
        {
            let problem = "is not the vocabulary that the model beside it was trained with; \
                           put back the model's own, or download the model again";
            return Err(Error::in_file(&tokenizer_file, problem));
        }
        Ok(Self { model, weights, tokenizer })
    }
}

#[derive(Serialize, Deserialize)]
struct Fingerprint {
    /// Of each of [`MODEL_FILES`].
    sha256: Vec<String>,
}

pub(crate) fn hash(task: &HashModelTask, output: &Path) -> Result<Outcome> {
    let hashes = MODEL_FILES.iter().map(|name| sha256(&task.folder.join(name)));
    let fingerprint = Fingerprint { sha256: hashes.collect::<Result<_>>()? };
    stored::write(&output.join(files::FINGERPRINT), stored::to_versioned_json(&fingerprint))?;
    Ok(Outcome::default())
}

pub(crate) fn copy(task: &CopyModelTask, inputs: &Inputs, output: &Path) -> Result<Outcome> {
    let path = input(inputs, Role::ModelFingerprint)?.join(files::FINGERPRINT);
    let fingerprint: Fingerprint = stored::from_versioned_json(&stored::read(&path)?, &path)?;
    let model_dir = output.join(files::MODEL_DIR);
    stored::create_dir(&model_dir)?;
    let mut outcome = Outcome::default();
    for (name, expected) in MODEL_FILES.into_iter().zip(fingerprint.sha256) {
        let (original, copy) = (task.folder.join(name), model_dir.join(name));
        let mut file = File::create(&copy).map_err(Error::io(&copy))?;
        io::copy(&mut open(&original)?, &mut file).map_err(Error::io(&original))?;
        if sha256(&copy)? != expected {
            let problem =
                "changed after the job started, or differs between workers; submit the job again";
            return Err(Error::in_file(&original, problem));
        }
        if name == files::MODEL_WEIGHTS {
            outcome.weights_sha256 = Some(expected);
        }
    }

    let saved = SavedModel::load(&model_dir).map_err(|error| match error.is_permanent() {
        // The user knows the original, not the copy.
        true => Error::Invalid(
            (error.to_string())
                .replace(&*model_dir.to_string_lossy(), &task.folder.to_string_lossy()),
        ),
        false => error,
    })?;
    check(task, &saved, inputs)?;
    let tokenizer = stored::read(&model_dir.join(files::TOKENIZER))?;
    stored::write(&output.join(files::TOKENIZER), tokenizer)?;
    Ok(outcome)
}

/// The model is what the job takes it for.
fn check(task: &CopyModelTask, saved: &SavedModel, inputs: &Inputs) -> Result<()> {
    let refuse = |problem| Error::in_file(&task.folder, problem);
    let config = saved.model.config();
    config.languages.require_one_of(&task.directions).map_err(refuse)?;
    if let Some(difference) = task.shape.as_ref().and_then(|it| difference(&config.shape, it)) {
        return Err(refuse(format!("{difference}; leave `model` out, as `init` supplies it")));
    }
    if let Some(folder) = inputs.get(&Role::Vocabulary)
        && Tokenizer::load(&folder.join(files::TOKENIZER))?.digest() != saved.tokenizer.digest()
    {
        let remedy = "leave `vocabulary` out, as `init` supplies it";
        return Err(refuse(format!("this model has another vocabulary than the job; {remedy}")));
    }
    Ok(())
}

/// The first way in which two shapes differ. Dropout is no part of the weights, so it may.
fn difference(saved: &mmt_spec::Model, written: &mmt_spec::Model) -> Option<String> {
    let [saved, written] = [saved, written].map(|shape| serde_json::json!(shape));
    let mut keys = saved.as_object()?.keys().filter(|key| !key.ends_with("dropout"));
    let key = keys.find(|&key| saved[key] != written[key])?;
    Some(format!("this model has `{key}: {}`, and the job {}", saved[key], written[key]))
}

fn sha256(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut open(path)?, &mut hasher).map_err(Error::io(path))?;
    Ok(hex::encode(hasher.finalize()))
}

fn open(path: &Path) -> Result<impl Read> {
    mmt_dialogue::open_stored(path).map_err(|error| match error.is_permanent() {
        true => Error::Invalid(format!(
            "{error}; name a saved model's folder, such as the `model` of a job's output"
        )),
        false => error.into(),
    })
}
