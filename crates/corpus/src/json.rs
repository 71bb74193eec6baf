//! Reads and writes the JSON files beside prepared data, with errors that name the file.

use std::{fs, path::Path};

use mmt_dialogue::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};

pub fn write(path: &Path, format_version: u32, content: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec_pretty(&mmt_versioned::stamp(format_version, content))
        .map_err(|cause| Error::in_file(path, cause))?;
    fs::write(path, json).map_err(Error::io(path))
}

/// Takes any format version up to `newest`.
pub fn read<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    let json = fs::read(path).map_err(Error::io(path))?;
    mmt_versioned::read(&json, newest).map_err(|cause| Error::in_file(path, cause))
}
