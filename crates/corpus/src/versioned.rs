//! JSON files that carry a format version.

use std::{fs, path::Path};

use mmt_dialogue::{Error, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Of fingerprints and prepared corpora.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

pub(crate) fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec_pretty(&Versioned { format_version: FORMAT_VERSION, content })
        .map_err(|cause| Error::in_file(path, cause))?;
    fs::write(path, json).map_err(Error::io(path))
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let json = fs::read(path).map_err(Error::io(path))?;
    let damaged = |cause| Error::in_file(path, format_args!("damaged: {cause}"));
    let Versioned::<serde_json::Value> { format_version, content } =
        serde_json::from_slice(&json).map_err(damaged)?;
    if format_version != FORMAT_VERSION {
        let message = format!(
            "has format version {format_version}, and this mmt reads version {FORMAT_VERSION}; \
             use the mmt that wrote it, or prepare the data again"
        );
        return Err(Error::in_file(path, message));
    }
    serde_json::from_value(content).map_err(damaged)
}
