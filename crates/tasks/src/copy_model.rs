//! The tasks that bring a user's saved model into the artifacts, and check that it fits the job.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use mmt_spec::{CopyModelTask, HashModelTask, MODEL_FILES, Outcome, Role, files};
use mmt_tokenizer::Tokenizer;
use mmt_train::inputs::input;
use mmt_train::{Error, Inputs, Result, disk};
use mmt_translate::SavedModel;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Serialize, Deserialize)]
struct Fingerprint {
    /// The hash of each of [`MODEL_FILES`].
    sha256: Vec<String>,
}

pub(crate) fn hash(task: &HashModelTask, output: &Path) -> Result<Outcome> {
    let hashes = MODEL_FILES.iter().map(|name| sha256(&task.folder.join(name)));
    let fingerprint = Fingerprint { sha256: hashes.collect::<Result<_>>()? };
    disk::write(&output.join(files::FINGERPRINT), disk::to_json(&fingerprint))?;
    Ok(Outcome::default())
}

pub(crate) fn copy(task: &CopyModelTask, inputs: &Inputs, output: &Path) -> Result<Outcome> {
    let path = input(inputs, Role::ModelFingerprint)?.join(files::FINGERPRINT);
    let fingerprint: Fingerprint = disk::from_json(&disk::read(&path)?, &path)?;
    let model_dir = output.join(files::MODEL_DIR);
    disk::create_dir(&model_dir)?;
    let mut weights_sha256 = String::new();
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
            weights_sha256 = expected;
        }
    }

    let saved = SavedModel::load(&model_dir).map_err(Error::from).map_err(|error| {
        match error.is_permanent() {
            // The user knows the original, not the copy.
            true => Error::Invalid(
                (error.to_string())
                    .replace(&*model_dir.to_string_lossy(), &task.folder.to_string_lossy()),
            ),
            false => error,
        }
    })?;
    // An older model's checksum lies beside the original folder, and was not copied. On S3, a model
    // has no output folder around it.
    if task.folder.is_dir() {
        mmt_model::verify_weights(&task.folder, &weights_sha256)?;
    }
    check(task, &saved, inputs)?;
    if saved.model.config().special_tokens.unk.is_some() {
        // An import of format version 1 no longer computes what it did then. Saving it anew changes
        // this output's digest, so that no stage that was trained from it then is reused.
        saved.model.save(&model_dir, &saved.weights)?;
        weights_sha256 = sha256(&model_dir.join(files::MODEL_WEIGHTS))?;
    }
    let tokenizer = disk::read(&model_dir.join(files::TOKENIZER))?;
    disk::write(&output.join(files::TOKENIZER), tokenizer)?;
    Ok(Outcome { weights_sha256: Some(weights_sha256), ..Outcome::default() })
}

/// Checks that the model is what the job takes it for.
fn check(task: &CopyModelTask, saved: &SavedModel, inputs: &Inputs) -> Result<()> {
    let refuse = |problem| Error::in_file(&task.folder, problem);
    let config = saved.model.config();
    config.languages.require_one_of(&task.directions).map_err(refuse)?;
    if let Some(difference) = task.shape.as_ref().and_then(|it| difference(config.shape(), it)) {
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

pub(crate) fn copy_and_adapt(
    task: &CopyModelTask,
    inputs: &Inputs,
    output: &Path,
    _report: &(dyn Fn(mmt_train::Event) + Sync),
) -> Result<Outcome> {
    copy(task, inputs, output)
}
