//! Writes `model.safetensors` straight from the flat buffer.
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

/// Gives the file's SHA-256.
pub(super) fn write(path: &Path, model: &Model, weights: &[f32]) -> io::Result<String> {
    let mut tensors: Vec<_> = model.tensors().collect();
    tensors.sort_by_key(|(name, ..)| *name);
    let (mut entries, mut data, mut end) = (Vec::new(), Vec::new(), 0);
    for (name, param, shape) in tensors {
        let bytes: &[u8] = bytemuck::cast_slice(&weights[param.range()]);
        let data_offsets = (end, end + bytes.len());
        entries.push((name.to_owned(), TensorInfo { dtype: Dtype::F32, shape, data_offsets }));
        data.push(bytes);
        end = data_offsets.1;
    }
    let metadata = Metadata::new(None, entries).expect("the tensors lie end to end");
    let mut header = serde_json::to_vec(&metadata)?;
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');

    let (mut file, mut hash) = (BufWriter::new(File::create(path)?), Sha256::new());
    let length = (header.len() as u64).to_le_bytes();
    for bytes in [&length[..], &header].into_iter().chain(data) {
        hash.update(bytes);
        file.write_all(bytes)?;
    }
    file.flush()?;
    Ok(format!("{:x}", hash.finalize()))
}
