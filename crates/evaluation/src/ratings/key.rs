//! The file that says which system made each row of the sheets. Raters must not see it.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Key {
    pub(super) systems: Vec<String>,
    pub(super) rows: Vec<KeyRow>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KeyRow {
    pub id: String,
    /// The turn's line among the translations, from 1.
    pub line: usize,
    /// The indexes of the systems that gave this translation.
    pub systems: Vec<usize>,
}

/// Version 1 has the same content, but gives its version under another name.
#[derive(Deserialize)]
struct Version1 {
    version: u32,
    #[serde(flatten)]
    key: Key,
}

impl Key {
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display();
        let not_a_key = |cause: &dyn Display| Error::NotAKey {
            file: file.to_string(),
            cause: cause.to_string(),
        };
        let json = fs::read(path).map_err(|cause| not_a_key(&cause))?;
        if let Ok(Version1 { version: 1, key }) = serde_json::from_slice(&json) {
            return Ok(key);
        }
        mmt_versioned::read(&json, FORMAT_VERSION).map_err(|error| match error {
            mmt_versioned::Error::Damaged(cause) => not_a_key(&cause),
            newer => Error::Invalid(format!("{file} {newer}")),
        })
    }

    pub(super) fn to_json(&self) -> String {
        let stamped = mmt_versioned::stamp(FORMAT_VERSION, self);
        serde_json::to_string_pretty(&stamped).expect("a key is plain data") + "\n"
    }
}
