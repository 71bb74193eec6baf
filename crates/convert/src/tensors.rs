//! A model's file of weights, in any of the three formats that Hugging Face holds them in.
//!
//! PyTorch's files are pickles, which Candle reads as data: nothing in them is run.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use candle_core::pickle::{self, Object, Stack, TensorInfo};
use candle_core::{Context, DType, Device, Tensor, bail, safetensors};

use crate::{Error, Result};

const SAFETENSORS: &str = "model.safetensors";
const PYTORCH: &str = "pytorch_model.bin";
/// A pickled number, with which PyTorch's files started before version 1.6 made them ZIP archives.
const LEGACY_MAGIC: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
const LFS_POINTER: &[u8] = b"version https://git-lfs";

pub(crate) struct Tensors {
    path: PathBuf,
    /// Those not yet taken.
    by_name: HashMap<String, Tensor>,
}

impl Tensors {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = [SAFETENSORS, PYTORCH]
            .map(|name| folder.join(name))
            .into_iter()
            .find(|path| path.exists());
        let path = path.ok_or_else(|| {
            Error::in_file(folder, format!("has neither {SAFETENSORS} nor {PYTORCH}"))
        })?;
        let bytes = fs::read(&path).map_err(|cause| Error::in_file(&path, cause))?;
        let by_name = if bytes.starts_with(LFS_POINTER) {
            return Err(Error::in_file(&path, "only points to the weights; run `git lfs pull`"));
        } else if path.ends_with(SAFETENSORS) {
            safetensors::load_buffer(&bytes, &Device::Cpu)
        } else if let Some(pickles) = bytes.strip_prefix(LEGACY_MAGIC) {
            read_legacy(pickles)
        } else {
            pickle::read_all(&path).map(HashMap::from_iter)
        };
        match by_name {
            Ok(by_name) => Ok(Self { path, by_name }),
            Err(cause) => {
                Err(Error::in_file(&path, format!("damaged ({cause}); download it again")))
            }
        }
    }

    /// The first of the `names` that it has, as f32. The others are taken too.
    pub fn take(&mut self, names: &[&str], shape: &[usize]) -> Result<Tensor> {
        let found: Vec<_> =
            names.iter().filter_map(|name| self.by_name.remove_entry(*name)).collect();
        let (name, tensor) =
            found.first().ok_or_else(|| self.mismatch(format!("has no tensor {}", names[0])))?;
        if tensor.dims() != shape {
            return Err(
                self.mismatch(format!("has {name} of shape {:?}, not {shape:?}", tensor.dims()))
            );
        }
        if !tensor.dtype().is_float() {
            return Err(self.refuse(format!("{name} is quantised, which mmt does not support")));
        }
        tensor.to_dtype(DType::F32).map_err(|cause| self.refuse(cause))
    }

    /// Refuses a tensor that was not taken, unless it is `needless`.
    pub fn finish(self, needless: impl Fn(&str) -> bool) -> Result<()> {
        let left = self.by_name.keys().filter(|name| !needless(name)).min();
        left.map_or(Ok(()), |name| Err(self.mismatch(format!("has an unexpected tensor {name}"))))
    }

    pub fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        Error::in_file(&self.path, problem)
    }

    fn mismatch(&self, problem: String) -> Error {
        self.refuse(format!("{problem}; it and config.json must come from the same model"))
    }
}

/// Four pickles follow the magic number: a version, the system, the tensors, and the keys of their
/// storages. Then comes each storage, as its length and its elements.
fn read_legacy(mut rest: &[u8]) -> candle_core::Result<HashMap<String, Tensor>> {
    let mut next = || {
        let mut stack = Stack::empty();
        stack.read_loop(&mut rest)?;
        stack.finalize()
    };
    let (_, _, Object::Dict(entries), Object::List(keys)) = (next()?, next()?, next()?, next()?)
    else {
        bail!("not a dictionary of tensors")
    };
    let describe =
        |(name, value): (Object, Object)| value.into_tensor_info(name, Path::new("")).transpose();
    let described: Vec<TensorInfo> =
        entries.into_iter().filter_map(describe).collect::<Result<_, _>>()?;

    let mut tensors = HashMap::new();
    for key in keys {
        let path = format!("/{}", key.unicode()?);
        let mut users = described.iter().filter(|tensor| tensor.path == path).peekable();
        let first = users.peek().context("a storage belongs to no tensor")?;
        let size = first.storage_size.saturating_mul(first.dtype.size_in_bytes());
        let after_length = rest.get(size_of::<u64>()..);
        let storage;
        (storage, rest) =
            after_length.and_then(|bytes| bytes.split_at_checked(size)).context("it ends early")?;
        for TensorInfo { name, dtype, layout, .. } in users {
            // Candle counts this offset in bytes.
            let bytes = storage.get(layout.start_offset()..).filter(|_| layout.is_contiguous());
            let bytes = bytes
                .and_then(|bytes| bytes.get(..layout.shape().elem_count() * dtype.size_in_bytes()));
            let bytes = bytes.with_context(|| format!("{name} is not one run of its storage"))?;
            tensors.insert(
                name.clone(),
                Tensor::from_raw_buffer(bytes, *dtype, layout.dims(), &Device::Cpu)?,
            );
        }
    }
    Ok(tensors)
}
