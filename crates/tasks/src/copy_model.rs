//! The tasks that bring a saved or a published model into the artifacts, check that it fits the job,
//! and adapt it.

mod adapt;
mod published;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use mmt_convert::Imported;
use mmt_spec::{CopyModelTask, HashModelTask, HashedFile, MODEL_FILES, Outcome, Role, files};
use mmt_tokenizer::Tokenizer;
use mmt_train::inputs::input;
use mmt_train::{Error, Event, Inputs, Result, disk};
use mmt_translate::SavedModel;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

type Report<'a> = &'a (dyn Fn(Event) + Sync);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Fingerprint {
    /// The hash of each of a saved model's [`MODEL_FILES`].
    Saved { sha256: Vec<String> },
    /// A published model's name, with a commit as its revision.
    Published { name: String },
}

pub(crate) fn hash(task: &HashModelTask, output: &Path) -> Result<Outcome> {
    let fingerprint = match published::pin(&task.folder)? {
        Some(name) => Fingerprint::Published { name },
        None => {
            let hashes = MODEL_FILES.iter().map(|name| sha256(&task.folder.join(name)));
            Fingerprint::Saved { sha256: hashes.collect::<Result<_>>()? }
        }
    };
    disk::write(&output.join(files::FINGERPRINT), disk::to_json(&fingerprint))?;
    let Fingerprint::Saved { sha256 } = fingerprint else { return Ok(Outcome::default()) };
    let weights = MODEL_FILES.into_iter().zip(sha256).find(|it| it.0 == files::MODEL_WEIGHTS);
    let (name, sha256) = weights.expect("a model has weights");
    let path = task.folder.join(name);
    let size_bytes = mmt_dialogue::stored_bytes(&path)?;
    Ok(Outcome { files: vec![HashedFile { path, size_bytes, sha256 }], ..Outcome::default() })
}

pub(crate) fn copy_and_adapt(
    task: &CopyModelTask,
    inputs: &Inputs,
    output: &Path,
    report: Report,
) -> Result<Outcome> {
    let path = input(inputs, Role::ModelFingerprint)?.join(files::FINGERPRINT);
    let model_dir = output.join(files::MODEL_DIR);
    disk::create_dir(&model_dir)?;
    let mut model = match disk::from_json(&disk::read(&path)?, &path)? {
        Fingerprint::Saved { sha256 } => copy_saved(&task.folder, sha256, &model_dir)?,
        Fingerprint::Published { name } => published::import(task, &name, report)?,
    };
    check(task, &model, inputs)?;
    // An import of format version 1 no longer computes what it did then. Saving it anew changes
    // this output's digest, so that no stage that was trained from it then is reused.
    let mut is_changed = adapt::has_published_vocabulary(&model);
    if let Some(adapt) = task.adapt.as_ref().filter(|adapt| adapt::is_needed(&model, adapt)) {
        model = adapt::adapt(model, &task.folder, adapt, inputs, report)?;
        is_changed = true;
    }
    let tokenizer = model_dir.join(files::TOKENIZER);
    if is_changed {
        model.model.save(&model_dir, &model.weights)?;
        model.tokenizer.save(&tokenizer)?;
    }
    disk::write(&output.join(files::TOKENIZER), disk::read(&tokenizer)?)?;
    Ok(Outcome {
        weights_sha256: Some(sha256(&model_dir.join(files::MODEL_WEIGHTS))?),
        published: model.model.config().published.clone(),
        ..Outcome::default()
    })
}

/// Copies the files of `folder`, which must still have these hashes, and loads the copy.
fn copy_saved(folder: &Path, hashes: Vec<String>, model_dir: &Path) -> Result<Imported> {
    let mut weights_sha256 = String::new();
    for (name, expected) in MODEL_FILES.into_iter().zip(hashes) {
        let (original, copy) = (folder.join(name), model_dir.join(name));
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

    let SavedModel { model, weights, tokenizer } =
        SavedModel::load(model_dir).map_err(Error::from).map_err(|error| {
            match error.is_permanent() {
                // The user knows the original, not the copy.
                true => Error::Invalid(
                    (error.to_string())
                        .replace(&*model_dir.to_string_lossy(), &folder.to_string_lossy()),
                ),
                false => error,
            }
        })?;
    // An older model's checksum lies beside the original folder, and was not copied. A model on S3
    // or from another machine has no output folder around it.
    if folder.is_dir() && !mmt_dialogue::has_stand_in(&folder.join(files::MODEL_WEIGHTS)) {
        mmt_model::verify_weights(folder, &weights_sha256)?;
    }
    Ok(Imported { model, weights, tokenizer })
}

/// Checks that the model is what the job takes it for.
fn check(task: &CopyModelTask, saved: &Imported, inputs: &Inputs) -> Result<()> {
    let refuse = |problem| Error::in_file(&task.folder, problem);
    let config = saved.model.config();
    if config.directions().iter().all(|own| own.require_one_of(&task.directions).is_err()) {
        config.languages.require_one_of(&task.directions).map_err(refuse)?;
    }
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
