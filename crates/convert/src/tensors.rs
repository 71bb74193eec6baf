//! A model's weights, whole or in shards, in any of the three formats that Hugging Face has.

mod pickle;
mod pytorch;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::{Error, Result, folder};

pub(crate) const SAFETENSORS: &str = "model.safetensors";
const PYTORCH: &str = "pytorch_model.bin";
/// What follows either name in that of a list of shards.
const INDEX: &str = ".index.json";
const LFS_POINTER: &[u8] = b"version https://git-lfs";

pub(crate) struct Tensors {
    /// The one file, or the list of shards.
    path: PathBuf,
    files: Vec<(PathBuf, Vec<u8>)>,
    /// These have not been taken yet.
    by_name: HashMap<String, Tensor>,
    /// How many elements the tensors taken so far have.
    taken: usize,
}

/// Says where a tensor's elements lie.
pub(crate) struct Tensor {
    /// The place of its file among the shards.
    file: usize,
    dtype: Dtype,
    shape: Vec<usize>,
    /// Each axis steps over so many elements. Row-major order needs none.
    strides: Option<Vec<usize>>,
    /// Its first element starts this range, which holds all the others.
    bytes: Range<usize>,
}

#[derive(Deserialize)]
struct Index {
    /// The file of each tensor.
    weight_map: HashMap<String, String>,
}

impl Tensors {
    pub fn read(folder: &Path) -> Result<Self> {
        let names = [SAFETENSORS, PYTORCH].map(|name| [name.to_owned(), format!("{name}{INDEX}")]);
        let name = names.as_flattened().iter().find(|name| folder.join(name).exists());
        let name = name.ok_or_else(|| {
            Error::in_file(folder, format!("has neither {SAFETENSORS} nor {PYTORCH}"))
        })?;
        let mut tensors = Self::new(folder.join(name));
        let files: BTreeSet<_> = if name.ends_with(INDEX) {
            folder::read_json::<Index>(&tensors.path)?.weight_map.into_values().collect()
        } else {
            [name.clone()].into()
        };
        for file in files {
            if Path::new(&file).file_name() != Some(file.as_ref()) {
                return Err(tensors.refuse(format!("the shard {file:?} is not a file beside it")));
            }
            let path = folder.join(file);
            let bytes = fs::read(&path).map_err(|cause| Error::in_file(&path, cause))?;
            tensors.add_file(path, bytes)?;
        }
        Ok(tensors)
    }

    fn new(path: PathBuf) -> Self {
        Self { path, files: Vec::new(), by_name: HashMap::new(), taken: 0 }
    }

    fn add_file(&mut self, path: PathBuf, bytes: Vec<u8>) -> Result<()> {
        let by_name = if bytes.starts_with(LFS_POINTER) {
            return Err(Error::in_file(&path, "only points to the weights; run `git lfs pull`"));
        } else if path.extension() == Path::new(SAFETENSORS).extension() {
            read_safetensors(&bytes)
        } else {
            pytorch::read(&bytes)
        };
        let damaged =
            |cause| Error::in_file(&path, format!("damaged ({cause}); download it again"));
        for (name, tensor) in by_name.map_err(damaged)? {
            if self.has(&name) {
                return Err(damaged(format!("another shard has {name} too")));
            }
            self.by_name.insert(name, Tensor { file: self.files.len(), ..tensor });
        }
        self.files.push((path, bytes));
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Whether there are tensors of both names, and they are not copies of one another.
    pub fn differ(&self, one: &str, other: &str) -> bool {
        let [one, other] = [one, other].map(|name| {
            let tensor = self.by_name.get(name)?;
            Some((tensor.dtype, &tensor.shape, &tensor.strides, self.bytes(tensor)))
        });
        one.zip(other).is_some_and(|(one, other)| one != other)
    }

    /// The bytes from a tensor's first element to its last.
    fn bytes(&self, tensor: &Tensor) -> &[u8] {
        &self.files[tensor.file].1[tensor.bytes.clone()]
    }

    /// Gives the first of the `names` that there is. The others must be copies, and are taken too.
    pub fn take(&mut self, names: &[&str], shape: &[usize]) -> Result<Tensor> {
        let first = names.iter().find(|name| self.has(name)).unwrap_or(&names[0]);
        if let Some(other) = names.iter().find(|other| *other != first && self.differ(first, other))
        {
            return Err(self.mismatch(format!("has {other} apart from {first}")));
        }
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
        if self.taken > self.files.iter().map(|(_, bytes)| bytes.len()).sum() {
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
        let (bytes, size) = (self.bytes(tensor), tensor.dtype.bitsize() / 8);
        if tensor.dtype == Dtype::F32 && tensor.strides.is_none() {
            let length = size_of_val(values);
            bytemuck::cast_slice_mut(values).copy_from_slice(&bytes[..length]);
        } else {
            for (index, value) in values.iter_mut().enumerate() {
                *value = decode(&bytes[tensor.place(index) * size..][..size]);
            }
        }
        if !values.iter().all(|value| value.is_finite()) {
            let problem = "has weights that are not finite; download it again";
            return Err(Error::in_file(&self.files[tensor.file].0, problem));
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
        let (dtype, shape) = (info.dtype, info.shape.clone());
        (name, Tensor { file: 0, dtype, shape, strides: None, bytes })
    });
    Ok(tensors.collect())
}
