//! A safetensors file that holds some parameters of flat buffers, and one record of JSON.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use mmt_ops::Param;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, disk};

/// The only key of the file's metadata. Several would be written in a random order.
const RECORD_KEY: &str = "mmt";

/// A tensor's name, and the parameter of a flat buffer that it holds.
pub(super) type Tensor<'a> = (String, Param, &'a [f32]);

/// Writes straight from the buffers. The library would copy them all first, or else leave a file
/// that only its owner can read.
pub(super) fn write(path: &Path, mut tensors: Vec<Tensor>, record: &impl Serialize) -> Result<()> {
    tensors.sort_by(|one, other| one.0.cmp(&other.0));
    let mut end = 0;
    let infos = tensors.iter().map(|(name, param, _)| {
        let start = end;
        end += param.range().len() * size_of::<f32>();
        let shape = vec![param.rows, param.columns];
        (name.clone(), TensorInfo { dtype: Dtype::F32, shape, data_offsets: (start, end) })
    });
    let record = [(RECORD_KEY.to_owned(), disk::to_json(record))];
    let header = Metadata::new(Some(record.into()), infos.collect());
    let header = header.expect("the tensors lie end to end");
    let mut header = serde_json::to_vec(&header).expect("the header is plain data");
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');

    let write = || {
        let mut file = File::create(path)?;
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        (tensors.iter()).try_for_each(|(_, param, flat)| {
            file.write_all(bytemuck::cast_slice(&flat[param.range()]))
        })
    };
    write().map_err(Error::io(path))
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
