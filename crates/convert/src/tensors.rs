//! A model's file of weights, in any of the three formats that Hugging Face holds them in.

mod pickle;
mod pytorch;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Result};

const SAFETENSORS: &str = "model.safetensors";
const PYTORCH: &str = "pytorch_model.bin";
const LFS_POINTER: &[u8] = b"version https://git-lfs";

pub(crate) struct Tensors {
    path: PathBuf,
    bytes: Vec<u8>,
    /// These have not been taken yet.
    by_name: HashMap<String, Tensor>,
    /// How many elements the tensors taken so far have.
    taken: usize,
}

/// Says where a tensor's elements lie in the file.
pub(crate) struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    /// Each axis steps over so many elements. Row-major order needs none.
    strides: Option<Vec<usize>>,
    /// Its first element starts this range, which holds all the others.
    bytes: Range<usize>,
}

impl Tensors {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut paths = [SAFETENSORS, PYTORCH].map(|name| folder.join(name)).into_iter();
        let path = paths.find(|path| path.exists()).ok_or_else(|| {
            Error::in_file(folder, format!("has neither {SAFETENSORS} nor {PYTORCH}"))
        })?;
        let bytes = fs::read(&path).map_err(|cause| Error::in_file(&path, cause))?;
        Self::parse(path, bytes)
    }

    fn parse(path: PathBuf, bytes: Vec<u8>) -> Result<Self> {
        let by_name = if bytes.starts_with(LFS_POINTER) {
            return Err(Error::in_file(&path, "only points to the weights; run `git lfs pull`"));
        } else if path.ends_with(SAFETENSORS) {
            read_safetensors(&bytes)
        } else {
            pytorch::read(&bytes)
        };
        let damaged =
            |cause| Error::in_file(&path, format!("damaged ({cause}); download it again"));
        Ok(Self { by_name: by_name.map_err(damaged)?, path, bytes, taken: 0 })
    }

    /// Gives the first of the `names` that the file has. The others are taken too.
    pub fn take(&mut self, names: &[&str], shape: &[usize]) -> Result<Tensor> {
        let found: Vec<_> =
            names.iter().filter_map(|name| self.by_name.remove_entry(*name)).collect();
        let missing = || self.mismatch(format!("has no tensor {}", names[0]));
        let (name, tensor) = found.into_iter().next().ok_or_else(missing)?;
        if tensor.shape != shape {
            let problem = format!("has {name} of shape {:?}, not {shape:?}", tensor.shape);
            return Err(self.mismatch(problem));
        }
        if decoder(tensor.dtype).is_none() {
            return Err(self.refuse(format!("{name} is quantised, which mmt does not support")));
        }
        self.taken += shape.iter().product::<usize>();
        if self.taken > self.bytes.len() {
            return Err(self.refuse("damaged (its tensors overlap); download it again"));
        }
        Ok(tensor)
    }

    /// Refuses a tensor that was not taken, unless it is `needless`.
    pub fn refuse_the_rest(&self, needless: impl Fn(&str) -> bool) -> Result<()> {
        let left = self.by_name.keys().filter(|name| !needless(name)).min();
        left.map_or(Ok(()), |name| Err(self.mismatch(format!("has an unexpected tensor {name}"))))
    }

    /// Writes a tensor that was taken into `values`, row by row.
    pub fn copy(&self, tensor: &Tensor, values: &mut [f32]) -> Result<()> {
        let decode = decoder(tensor.dtype).expect("only tensors of floats are taken");
        let (bytes, size) = (&self.bytes[tensor.bytes.clone()], tensor.dtype.bitsize() / 8);
        for (index, value) in values.iter_mut().enumerate() {
            *value = decode(&bytes[tensor.place(index) * size..][..size]);
        }
        if !values.iter().all(|value| value.is_finite()) {
            return Err(self.refuse("has weights that are not finite; download it again"));
        }
        Ok(())
    }

    fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        Error::in_file(&self.path, problem)
    }

    fn mismatch(&self, problem: String) -> Error {
        self.refuse(format!("{problem}; it and config.json must come from the same model"))
    }
}

impl Tensor {
    /// Finds the element that has this `index` in row-major order.
    fn place(&self, mut index: usize) -> usize {
        let Some(strides) = &self.strides else { return index };
        let mut place = 0;
        for (length, stride) in self.shape.iter().zip(strides).rev() {
            place += index % length * stride;
            index /= length;
        }
        place
    }
}

/// Gives the function that reads one element, if `dtype` is a float of 16 bits or more.
fn decoder(dtype: Dtype) -> Option<fn(&[u8]) -> f32> {
    use bytemuck::pod_read_unaligned as read;
    Some(match dtype {
        Dtype::F16 => |bytes| read::<f16>(bytes).to_f32(),
        Dtype::BF16 => |bytes| read::<bf16>(bytes).to_f32(),
        Dtype::F32 => read::<f32>,
        Dtype::F64 => |bytes| read::<f64>(bytes) as f32,
        _ => return None,
    })
}

fn read_safetensors(bytes: &[u8]) -> Result<HashMap<String, Tensor>, String> {
    let (length, header) = SafeTensors::read_metadata(bytes).map_err(|cause| cause.to_string())?;
    let start = size_of::<u64>() + length;
    let tensors = header.tensors().into_iter().map(|(name, info)| {
        let bytes = start + info.data_offsets.0..start + info.data_offsets.1;
        (name, Tensor { dtype: info.dtype, shape: info.shape.clone(), strides: None, bytes })
    });
    Ok(tensors.collect())
}
