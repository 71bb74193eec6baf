//! Folders of results, each sealed by a manifest of checksums.
//!
//! A folder is an artifact only once its manifest exists. The manifest is written last, after
//! every file is stored, so a crash never leaves half an artifact. The [`Store`] is a shared folder
//! or a prefix on S3. Ranks see only local folders, which a [`Lease`] gives them.

mod cache;
mod disk;
mod lease;
mod manifest;
pub mod s3;
mod store;

use std::path::{Path, PathBuf};

pub use cache::Cache;
pub use disk::write_durably;
pub use lease::Lease;
pub use manifest::{Entry, Manifest};
pub use store::Store;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("cannot write in the cache, at {path}: {cause}")]
    Cache { path: PathBuf, cause: std::io::Error },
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
