//! Folders of results, each sealed by a manifest of checksums.
//!
//! A folder is an artifact only once its manifest exists. The manifest is written last, after
//! every file is on disk, so a crash never leaves half an artifact.

mod manifest;
mod store;

use std::path::{Path, PathBuf};

pub use manifest::{Entry, Manifest};
pub use store::{Store, write_durably};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{path} is damaged: {problem}")]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{path} has format version {found}, and this build reads version {}",
        manifest::VERSION
    )]
    Version { path: PathBuf, found: u32 },
    #[error("{0} is not a plain file or folder inside the artifacts")]
    Outside(PathBuf),
}

impl Error {
    /// Whether the artifact itself is spoilt or gone, as opposed to out of reach for now.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Io { cause, .. } => cause.kind() == std::io::ErrorKind::NotFound,
            other => matches!(other, Self::Damaged { .. }),
        }
    }
}

/// Names the path in an I/O error.
fn at(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}

#[cfg(test)]
mod tests;
