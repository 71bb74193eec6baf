//! Tells whether two machines see the same files, without reading them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::files::expand;
use crate::random::{hash, mix};

/// Two hashes of the files on a disk that a path or a pattern names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// This covers their names and sizes.
    pub sizes: u64,
    /// This covers the second in which each was last changed.
    pub times: u64,
}

impl Stamp {
    /// Gives nothing unless it names plain files, which can all be opened.
    pub fn of(pattern: &Path) -> Option<Self> {
        let mut stamp = Self { sizes: 0, times: 0 };
        for path in expand(pattern).ok()? {
            let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
            std::fs::File::open(&path).ok()?;
            stamp.sizes = mix(mix(stamp.sizes, hash(&path.to_string_lossy())), metadata.len());
            stamp.times = mix(stamp.times, metadata.mtime().cast_unsigned());
        }
        Some(stamp)
    }
}
