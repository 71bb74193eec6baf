//! A model's folder: `config.json`, and the weights as safetensors under PyTorch's names.

mod checksum;
mod config_file;
mod weights_file;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use mmt_spec::files::{MODEL_CONFIG, MODEL_WEIGHTS};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

pub use self::checksum::verify_weights;
use self::config_file::ConfigFile;
pub use self::weights_file::write_tensors;
use crate::{Config, Error, Model, Result};

const _: () = assert!(cfg!(target_endian = "little"), "safetensors are little-endian");

impl Config {
    /// Reads the config of the model in `dir`.
    pub fn read(dir: &Path) -> Result<Self> {
        ConfigFile::read(dir).map(|file| file.config)
    }
}

fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

impl Model {
    /// Writes the config and the flat `weights` into `dir`, which it creates. Equal weights give
    /// equal bytes. Any adapters are merged, and what is saved is the plain model. Gives the SHA-256
    /// of the file of weights.
    pub fn save(&self, dir: &Path, weights: &[f32]) -> Result<String> {
        if !self.layout().adapters().is_empty() {
            return self.plain().save(dir, &self.layout().merged(weights));
        }
        fs::create_dir_all(dir).map_err(|cause| Error::io(dir, cause))?;
        let path = dir.join(MODEL_WEIGHTS);
        let sha256 =
            weights_file::write(&path, self, weights).map_err(|cause| Error::io(&path, cause))?;
        ConfigFile { config: self.config().clone(), weights_sha256: Some(sha256.clone()) }
            .write(dir)?;
        Ok(sha256)
    }

    /// Reads the model in `dir` and its flat weights, which must be those that were saved.
    pub fn load(dir: &Path) -> Result<(Self, Vec<f32>)> {
        let file = ConfigFile::read(dir)?;
        let path = dir.join(MODEL_WEIGHTS);
        let bytes = fs::read(&path).map_err(|cause| Error::io(&path, cause))?;
        checksum::verify(dir, &file, &sha256(&bytes))?;
        let model = Self::new(file.config);
        let weights = model.unpack(&bytes).map_err(|problem| Error::invalid(&path, problem))?;
        Ok((model, weights))
    }

    fn unpack(&self, bytes: &[u8]) -> Result<Vec<f32>, String> {
        let tensors = SafeTensors::deserialize(bytes).map_err(|cause| {
            format!("damaged, or not a safetensors file ({cause}); download the model again")
        })?;
        // The shapes are checked first, so a wrong config allocates no more than the file holds.
        let views = self.match_tensors(&tensors).map_err(|problem| {
            format!("{problem}; it and {MODEL_CONFIG} must come from the same model")
        })?;
        let mut flat = vec![0.0f32; self.layout().size()];
        for ((name, param), view) in self.layout().params().zip(views) {
            if view.dtype() != Dtype::F32 {
                return Err(format!("tensor {name} is {}; convert it to F32", view.dtype()));
            }
            let values = &mut flat[param.range()];
            bytemuck::cast_slice_mut(values).copy_from_slice(view.data());
            if !values.iter().all(|value| value.is_finite()) {
                return Err(format!("tensor {name} is not finite; download the model again"));
            }
        }
        Ok(flat)
    }

    /// Finds each parameter's tensor, in the layout's order.
    fn match_tensors<'a>(&self, tensors: &SafeTensors<'a>) -> Result<Vec<TensorView<'a>>, String> {
        let mut views = Vec::new();
        for (name, _, expected) in self.tensors() {
            let view = tensors.tensor(name).map_err(|_| format!("has no tensor {name}"))?;
            let found = view.shape();
            if found != expected {
                return Err(format!("has {name} of shape {found:?}, not {expected:?}"));
            }
            views.push(view);
        }
        let known: HashSet<_> = self.layout().params().map(|(name, _)| name).collect();
        match tensors.names().into_iter().filter(|name| !known.contains(name)).min() {
            Some(name) => Err(format!("has an unexpected tensor {name}")),
            None => Ok(views),
        }
    }
}
