//! Reads and writes a task's files, with errors that name them.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The version of the JSON in checkpoints, in the optimizer's file and in other tasks' outputs.
const FORMAT_VERSION: u32 = 1;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::io(path))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).map_err(Error::io(path))
}

/// Makes no missing parent, so that nothing is written into the mount point of a vanished share.
pub fn create_dir(path: &Path) -> Result<()> {
    match fs::create_dir(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created.map_err(Error::io(path)),
    }
}

pub fn to_json(record: &impl Serialize) -> String {
    serde_json::to_string(&mmt_versioned::stamp(FORMAT_VERSION, record))
        .expect("a record is plain data")
}

/// Reads what [`to_json`] wrote. Errors name `path`, where `json` came from.
pub fn from_json<T: DeserializeOwned>(json: &[u8], path: &Path) -> Result<T> {
    mmt_versioned::read(json, FORMAT_VERSION)
        .map_err(|cause| Error::Stored { path: path.to_owned(), cause })
}
