//! JSON, as the job store, the messages and the small files of the state folder hold it.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("records hold only what JSON can express")
}

/// A file that is not there gives the default.
pub fn read_file<T: DeserializeOwned + Default>(path: &Path, version: u32) -> Result<T> {
    let read = || match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => anyhow::Ok(T::default()),
        bytes => Ok(mmt_versioned::read(&bytes?, version)?),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Only the coordinator's user can read the file.
pub fn write_file(path: &Path, version: u32, value: &impl Serialize) -> Result<()> {
    let text = json(mmt_versioned::stamp(version, value));
    Ok(mmt_artifacts::write_durably(path, text.as_bytes(), 0o600)?)
}
