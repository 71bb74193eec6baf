//! Finds the tensors in a file that `torch.save` wrote. Every size in it is checked before use.
//!
//! A pickle describes each tensor as a view of a storage. Since PyTorch 1.6, the pickle and the
//! storages are members of a ZIP archive. Before that, they followed one another.

use std::collections::HashMap;
use std::io::{self, Cursor};
use std::ops::Range;

use candle_core::pickle::Object;
use safetensors::Dtype;
use zip::ZipArchive;

use super::{Tensor, pickle};

type Result<T> = std::result::Result<T, String>;

/// The older format starts with this pickled number.
const LEGACY_MAGIC: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";

/// A tensor as the pickle describes it. Its offset and strides count elements.
struct View {
    storage: String,
    dtype: Dtype,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

type Views = Vec<(String, View)>;
/// Says where in the file each storage lies.
type Storages = HashMap<String, Range<usize>>;

pub(super) fn read(bytes: &[u8]) -> Result<HashMap<String, Tensor>> {
    let (views, storages) =
        if bytes.starts_with(LEGACY_MAGIC) { read_legacy(bytes)? } else { read_archive(bytes)? };
    let locate = |(name, view): (String, View)| match view.locate(&storages) {
        Some(tensor) => Ok((name, tensor)),
        None => Err(format!("{name} lies outside its storage")),
    };
    views.into_iter().map(locate).collect()
}

fn read_archive(bytes: &[u8]) -> Result<(Views, Storages)> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|cause| cause.to_string())?;
    let folder = (archive.file_names().flatten())
        .find_map(|name| Some(name.strip_suffix("data.pkl")?.to_owned()))
        .ok_or("it has no data.pkl")?;
    // Members are not compressed. Reading one to its end checks its CRC.
    let mut member = |name: String| -> io::Result<Range<usize>> {
        let mut file = archive.by_name(&name)?;
        let length = io::copy(&mut file, &mut io::sink())? as usize;
        let start = file.data_start().ok_or(io::ErrorKind::InvalidData)? as usize;
        let range = start..start.saturating_add(length);
        bytes.get(range.clone()).map(|_| range).ok_or(io::ErrorKind::UnexpectedEof.into())
    };
    let mut member =
        |name: &str| member(folder.clone() + name).map_err(|cause| format!("{name}: {cause}"));
    let views = views(pickle::read(&bytes[member("data.pkl")?])?.0)?;
    let (mut storages, mut total) = (Storages::new(), 0);
    for (_, View { storage, .. }) in &views {
        if !storages.contains_key(storage) {
            let range = member(&format!("data/{storage}"))?;
            total += range.len();
            storages.insert(storage.clone(), range);
        }
        if total > bytes.len() {
            return Err("its storages overlap".into());
        }
    }
    Ok((views, storages))
}

/// Four pickles follow the magic number: a version, the system, the tensors, and the keys of their
/// storages. Then comes each storage, as its number of elements and those elements.
fn read_legacy(bytes: &[u8]) -> Result<(Views, Storages)> {
    let (_version, rest) = pickle::read(&bytes[LEGACY_MAGIC.len()..])?;
    let (_system, rest) = pickle::read(rest)?;
    let (tensors, rest) = pickle::read(rest)?;
    let (Object::List(keys), mut rest) = pickle::read(rest)? else {
        return Err("it has no list of storages".into());
    };
    let views = views(tensors)?;
    let dtypes: HashMap<_, _> = views.iter().map(|(_, view)| (&view.storage, view.dtype)).collect();
    let mut storages = Storages::new();
    for key in keys {
        let key = key.unicode().map_err(|_| "a storage has no name")?;
        let dtype = dtypes.get(&key).ok_or("a storage belongs to no tensor")?;
        let (count, elements) = rest.split_first_chunk().ok_or("it ends early")?;
        let size = usize::from_le_bytes(*count).saturating_mul(dtype.bitsize() / 8);
        rest = elements.get(size..).ok_or("it ends early")?;
        let start = bytes.len() - elements.len();
        storages.insert(key, start..start + size);
    }
    if rest.is_empty() { Ok((views, storages)) } else { Err("it goes on past its end".into()) }
}

fn views(state: Object) -> Result<Views> {
    let entries = state.dict().map_err(|_| "it is not a dictionary of tensors")?;
    let view = |(name, value): (Object, Object)| match name {
        // PyTorch keeps each module's version under this name.
        Object::Unicode(name) if name == "_metadata" => None,
        Object::Unicode(name) => Some(match View::parse(&value) {
            Some(view) => Ok((name, view)),
            None => Err(format!("{name} is no tensor of a kind that mmt reads")),
        }),
        _ => Some(Err("a tensor has no name".into())),
    };
    entries.into_iter().filter_map(view).collect()
}

impl View {
    fn parse(object: &Object) -> Option<Self> {
        let Object::Reduce { callable, args } = object else { return None };
        let (storage, offset, shape, strides) = match (class(callable)?, tuple(args)?) {
            ("_rebuild_parameter", [tensor, ..]) => return Self::parse(tensor),
            (
                "_rebuild_tensor_v2",
                [Object::PersistentLoad(storage), offset, shape, strides, ..],
            ) => (storage, offset, shape, strides),
            _ => return None,
        };
        let [_, kind, Object::Unicode(key), ..] = tuple(storage)? else { return None };
        let dtype = match class(kind)? {
            "HalfStorage" => Dtype::F16,
            "BFloat16Storage" => Dtype::BF16,
            "FloatStorage" => Dtype::F32,
            "DoubleStorage" => Dtype::F64,
            "ByteStorage" | "CharStorage" => Dtype::U8,
            "LongStorage" => Dtype::I64,
            _ => return None,
        };
        let sizes = |object| tuple(object)?.iter().map(size).collect::<Option<Vec<_>>>();
        let (shape, strides) = (sizes(shape)?, sizes(strides)?);
        let view = Self { storage: key.clone(), dtype, offset: size(offset)?, shape, strides };
        (view.shape.len() == view.strides.len()).then_some(view)
    }

    fn locate(self, storages: &Storages) -> Option<Tensor> {
        let Self { storage, dtype, offset, shape, strides } = self;
        let (storage, size) = (storages.get(&storage)?, dtype.bitsize() / 8);
        let (mut last, mut count) = (offset, 1usize);
        let mut is_row_major = true;
        for (length, stride) in shape.iter().zip(&strides).rev() {
            is_row_major &= *length == 1 || *stride == count;
            last = last.checked_add(length.saturating_sub(1).checked_mul(*stride)?)?;
            count = count.checked_mul(*length)?;
        }
        let elements = storage.len() / size;
        (last < elements && count <= elements).then(|| {
            let bytes = storage.start + offset * size..storage.start + (last + 1) * size;
            Tensor { file: 0, dtype, shape, strides: (!is_row_major).then_some(strides), bytes }
        })
    }
}

fn class(object: &Object) -> Option<&str> {
    if let Object::Class { class_name, .. } = object { Some(class_name) } else { None }
}

fn tuple(object: &Object) -> Option<&[Object]> {
    if let Object::Tuple(items) = object { Some(items) } else { None }
}

fn size(object: &Object) -> Option<usize> {
    match *object {
        Object::Int(number) => number.try_into().ok(),
        Object::Long(number) => number.try_into().ok(),
        _ => None,
    }
}
