//! Reading and writing files, with errors that name them.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Of checkpoints and of the optimizer's file.
pub(crate) const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::io(path))
}

pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).map_err(Error::io(path))
}

pub(crate) fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(Error::io(path))
}

pub(crate) fn to_versioned_json(content: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { format_version: FORMAT_VERSION, content })
        .expect("a record is plain data")
}

/// `path` is where `json` came from.
pub(crate) fn from_versioned_json<T: DeserializeOwned>(json: &[u8], path: &Path) -> Result<T> {
    let damaged = |cause| Error::in_file(path, format_args!("damaged: {cause}"));
    // The version comes first, since another one may have other keys.
    let Versioned { format_version, content: () } =
        serde_json::from_slice(json).map_err(damaged)?;
    if format_version != FORMAT_VERSION {
        return Err(Error::Version { path: path.to_owned(), found: format_version });
    }
    serde_json::from_slice(json).map_err(damaged)
}
