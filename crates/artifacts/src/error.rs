//! What can go wrong with artifacts, and whose fault it is.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot write in the cache, at {path}: {cause}")]
    Cache { path: PathBuf, cause: io::Error },
    #[error("{path} is damaged: {problem}")]
    Damaged { path: PathBuf, problem: String },
    /// This says nothing about any artifact, which other machines may see perfectly well.
    #[error("cannot see the artifacts in {root} ({cause}); is the shared folder mounted there?")]
    NotVisible { root: PathBuf, cause: io::Error },
    #[error("{path} {cause}")]
    Version { path: PathBuf, cause: mmt_versioned::Error },
    #[error("{0} is not a plain file or folder inside the artifacts")]
    Outside(PathBuf),
}

impl Error {
    /// Whether the artifact itself is spoilt or gone, as opposed to out of reach for now.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Io { cause, .. } => cause.kind() == ErrorKind::NotFound,
            other => matches!(other, Self::Damaged { .. }),
        }
    }

    /// Whether the store cannot be reached from this machine or by this user.
    pub fn is_no_access(&self) -> bool {
        match self {
            Self::Io { cause, .. } => cause.kind() == ErrorKind::PermissionDenied,
            other => matches!(other, Self::NotVisible { .. }),
        }
    }

    /// Whether a disk is full or S3 is out of service, which may pass.
    pub fn is_storage_down(&self) -> bool {
        match self {
            Self::Io { cause, .. } | Self::Cache { cause, .. } => {
                is_unwritable(cause) || cause.kind() == crate::s3::OUTAGE
            }
            _ => false,
        }
    }
}

/// Whether a disk takes no more writes, because it is full, over its quota or read-only.
pub fn is_unwritable(error: &io::Error) -> bool {
    use ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem)
}

/// Names the path in an I/O error.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}
