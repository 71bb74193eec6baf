//! Adam's state on disk. A parameter that was never updated has no moments to store.

use std::path::Path;

use mmt_model::Model;
use mmt_ops::Param;
use mmt_spec::files;

use super::tensor_file;
use crate::adam::AdamSteps;
use crate::{Error, Result, disk};

/// What precedes a parameter's name in the names of its moments.
const PREFIXES: [&str; 2] = ["first_moment", "second_moment"];

/// The buffers may go on past `model`'s parameters, with adapters that are then left out.
pub(super) fn write(
    folder: &Path,
    model: &Model,
    moments: [&[f32]; 2],
    adam: &AdamSteps,
) -> Result<()> {
    let mut adam = adam.clone();
    adam.param_steps.truncate(model.layout().params().count());
    let mut tensors = Vec::new();
    for (prefix, flat) in PREFIXES.iter().zip(moments) {
        let tensor = |(name, param)| (format!("{prefix}.{name}"), param, flat);
        tensors.extend(updated(model, &adam).map(tensor));
    }
    tensor_file::write(&folder.join(files::OPTIMIZER), tensors, &adam)
}

pub(super) fn read(folder: &Path, model: &Model) -> Result<([Vec<f32>; 2], AdamSteps)> {
    let path = folder.join(files::OPTIMIZER);
    let bytes = disk::read(&path)?;
    let (adam, tensors): (AdamSteps, _) = tensor_file::parse(&bytes, &path)?;
    let foreign = || Error::in_file(&path, "not the optimizer state of the model beside it");
    if adam.param_steps.len() != model.layout().params().count() {
        return Err(foreign());
    }
    let mut moments = PREFIXES.map(|_| vec![0.0; model.layout().size()]);
    for (prefix, flat) in PREFIXES.iter().zip(&mut moments) {
        for (name, param) in updated(model, &adam) {
            tensor_file::copy(&tensors, &format!("{prefix}.{name}"), param, flat)
                .ok_or_else(foreign)?;
        }
    }
    Ok((moments, adam))
}

fn updated<'a>(model: &'a Model, adam: &'a AdamSteps) -> impl Iterator<Item = (&'a str, Param)> {
    let params = model.layout().params().zip(&adam.param_steps);
    params.filter(|&(_, &steps)| steps > 0).map(|(param, _)| param)
}
