//! A stage's weights on disk.
//!
//! Its output is always a whole model, with any adapters merged. So are its checkpoints, unless it
//! freezes weights or uses LoRA. They then hold only the parameters that it trains, and the others
//! come again from where the stage started.

use std::path::{Path, PathBuf};

use mmt_model::Model;
use mmt_ops::Param;
use mmt_spec::{MODEL_FILES, files};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Floats, tensor_file};
use crate::recipe::Recipe;
use crate::{Error, Result, disk};

const TRAINED_FILE: &str = "trained.safetensors";

/// The record in [`TRAINED_FILE`].
#[derive(PartialEq, Serialize, Deserialize)]
struct Checksum {
    /// It covers the frozen weights too, so the trained ones are never put on other frozen ones.
    weights_sha256: String,
}

impl Checksum {
    fn of(weights: &[f32]) -> Self {
        Self { weights_sha256: hex::encode(Sha256::digest(bytemuck::cast_slice::<_, u8>(weights))) }
    }
}

/// Writes a complete model into `folder`, and gives the SHA-256 of its file of weights.
pub(crate) fn save_model(recipe: &Recipe, weights: &[f32], folder: &Path) -> Result<String> {
    let model_dir = folder.join(files::MODEL_DIR);
    disk::create_dir(folder)?;
    let sha256 = recipe.model.save(&model_dir, weights)?;
    disk::write(&model_dir.join(files::TOKENIZER), disk::read(&recipe.tokenizer_file)?)?;
    Ok(sha256)
}

/// Writes the weights of a checkpoint into `folder`.
pub(crate) fn save(recipe: &Recipe, weights: &[f32], folder: &Path) -> Result<()> {
    if !recipe.freezes() {
        return save_model(recipe, weights, folder).map(drop);
    }
    disk::create_dir(folder)?;
    let tensors = trained(&recipe.model).map(|(name, param)| (name.to_owned(), param, weights));
    tensor_file::write(&folder.join(TRAINED_FILE), tensors.collect(), &Checksum::of(weights))
}

/// The files that [`save`] writes, within its folder.
pub(crate) fn saved_files(recipe: &Recipe) -> Vec<PathBuf> {
    match recipe.freezes() {
        true => vec![TRAINED_FILE.into()],
        false => MODEL_FILES.map(|name| Path::new(files::MODEL_DIR).join(name)).into(),
    }
}

/// Reads what [`save`] wrote. A stage that freezes weights gives its `first` ones.
pub(crate) fn load(recipe: &Recipe, folder: &Path, first: Option<&Floats>) -> Result<Floats> {
    let foreign = || Error::in_file(folder, "this checkpoint is of another model");
    let Some(first) = first else {
        let (model, weights) = Model::load(&folder.join(files::MODEL_DIR))?;
        return (model.config() == recipe.model.config())
            .then(|| weights.into())
            .ok_or_else(foreign);
    };
    let path = folder.join(TRAINED_FILE);
    let bytes = disk::read(&path)?;
    let (checksum, tensors): (Checksum, _) = tensor_file::parse(&bytes, &path)?;
    let mut weights = first.get()?.to_vec();
    for (name, param) in trained(&recipe.model) {
        tensor_file::copy(&tensors, name, param, &mut weights).ok_or_else(foreign)?;
    }
    if Checksum::of(&weights) != checksum {
        return Err(Error::in_file(&path, "damaged, or trained from another model"));
    }
    Ok(weights.into())
}

fn trained(model: &Model) -> impl Iterator<Item = (&str, Param)> {
    model.layout().params().filter(|&(_, param)| !model.layout().is_frozen(param))
}
