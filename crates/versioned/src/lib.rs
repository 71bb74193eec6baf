//! JSON that carries a format version, as every file that mmt stores does.
//!
//! A reader asks for the version first, since another version may have other keys. It then reads
//! the content with the type of that version, and migrates it.
//!
//! ```
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Header {
//!     turns: u64,
//! }
//!
//! let json = serde_json::to_vec(&mmt_versioned::stamp(2, Header { turns: 7 }))?;
//! assert_eq!(json, br#"{"format_version":2,"turns":7}"#);
//! assert_eq!(mmt_versioned::version(&json, 2)?, 2);
//! assert_eq!(mmt_versioned::read::<Header>(&json, 2)?.turns, 7);
//! assert!(matches!(mmt_versioned::version(&json, 1), Err(mmt_versioned::Error::Unknown { .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// The message follows the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(
        "has format version {found}, and this mmt reads up to version {newest}; \
         use the mmt that wrote it"
    )]
    Unknown { found: u32, newest: u32 },
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

/// Serialises as the keys of `content`, led by `format_version`.
pub fn stamp(format_version: u32, content: impl Serialize) -> impl Serialize {
    Versioned { format_version, content }
}

/// Gives the format version of `json`, which must be from 1 to `newest`.
pub fn version(json: &[u8], newest: u32) -> Result<u32, Error> {
    let Versioned { format_version: found, content: () } = serde_json::from_slice(json)?;
    (1..=newest).contains(&found).then_some(found).ok_or(Error::Unknown { found, newest })
}

/// Checks the version as [`version`] does, and reads the other keys. `T` must allow unknown keys.
pub fn read<T: DeserializeOwned>(json: &[u8], newest: u32) -> Result<T, Error> {
    version(json, newest)?;
    Ok(serde_json::from_slice(json)?)
}
