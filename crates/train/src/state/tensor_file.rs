//! A safetensors file that holds some parameters of flat buffers, and one record of JSON.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use mmt_model::write_tensors;
use mmt_ops::Param;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, disk};

/// The key of the file's metadata.
const RECORD_KEY: &str = "mmt";

/// A tensor's name, and the parameter of a flat buffer that it holds.
pub(super) type Tensor<'a> = (String, Param, &'a [f32]);

pub(super) fn write(path: &Path, tensors: Vec<Tensor>, record: &impl Serialize) -> Result<()> {
    let tensors = (tensors.into_iter())
        .map(|(name, param, flat)| (name, vec![param.rows, param.columns], &flat[param.range()]));
    let metadata = Some((RECORD_KEY.to_owned(), disk::to_json(record)));
    File::create(path)
        .and_then(|mut file| {
            write_tensors(tensors.collect(), metadata, |bytes| file.write_all(bytes))
        })
        .map_err(Error::io(path))
}

/// Gives the record and the tensors of the `bytes` that were read from `path`.
pub(super) fn parse<'a, T: DeserializeOwned>(
    bytes: &'a [u8],
    path: &Path,
) -> Result<(T, SafeTensors<'a>)> {
    let damaged = |cause| Error::in_file(path, format_args!("damaged: {cause}"));
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let record = header.metadata().as_ref().and_then(|metadata| metadata.get(RECORD_KEY));
    let record = record.ok_or_else(|| Error::in_file(path, "not a file that a stage wrote"))?;
    Ok((
        disk::from_json(record.as_bytes(), path)?,
        SafeTensors::deserialize(bytes).map_err(damaged)?,
    ))
}

/// Copies a tensor into its parameter's place in `flat`. None if it is missing or of another shape.
pub(super) fn copy(
    tensors: &SafeTensors,
    name: &str,
    param: Param,
    flat: &mut [f32],
) -> Option<()> {
    let view = tensors.tensor(name).ok()?;
    (view.dtype() == Dtype::F32 && view.shape() == [param.rows, param.columns])
        .then(|| bytemuck::cast_slice_mut(&mut flat[param.range()]).copy_from_slice(view.data()))
}
