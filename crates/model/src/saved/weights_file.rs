//! Writes safetensors files straight from flat buffers.
//!
//! The library would either build a second copy of the weights in memory, or leave a file that
//! only its owner can read. The bytes are the same as the library's.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use sha2::{Digest, Sha256};

use crate::Model;

/// Hands `write` the bytes of a safetensors file, piece by piece. Each tensor has a name, a shape and
/// its values. The metadata is at most one entry, as several would be written in a random order.
pub fn write_tensors(
    mut tensors: Vec<(String, Vec<usize>, &[f32])>,
    metadata: Option<(String, String)>,
    write: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    tensors.sort_by(|one, other| one.0.cmp(&other.0));
    let (mut entries, mut data, mut end) = (Vec::new(), Vec::new(), 0);
    for (name, shape, values) in tensors {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let data_offsets = (end, end + bytes.len());
        entries.push((name, TensorInfo { dtype: Dtype::F32, shape, data_offsets }));
        data.push(bytes);
        end = data_offsets.1;
    }
    let header = Metadata::new(metadata.map(|entry| [entry].into()), entries);
    let mut header = serde_json::to_vec(&header.expect("the tensors lie end to end"))?;
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');
    let length = (header.len() as u64).to_le_bytes();
    [&length[..], &header].into_iter().chain(data).try_for_each(write)
}

/// Writes `model.safetensors`, and gives its SHA-256.
pub(super) fn write(path: &Path, model: &Model, weights: &[f32]) -> io::Result<String> {
    let tensors = model
        .tensors()
        .map(|(name, param, shape)| (name.to_owned(), shape, &weights[param.range()]));
    let (mut file, mut hash) = (BufWriter::new(File::create(path)?), Sha256::new());
    write_tensors(tensors.collect(), None, |bytes| {
        hash.update(bytes);
        file.write_all(bytes)
    })?;
    file.flush()?;
    Ok(format!("{:x}", hash.finalize()))
}
