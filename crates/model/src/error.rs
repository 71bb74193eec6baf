//! What can go wrong in reading and writing a model.

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
}

impl Error {
    /// Whether another attempt would fail in the same way.
    pub fn is_permanent(&self) -> bool {
        matches!(self, Self::Invalid { .. })
    }

    pub(crate) fn io(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Io { path: path.to_owned(), cause: cause.into() }
    }

    pub(crate) fn invalid(path: &Path, problem: impl fmt::Display) -> Self {
        // A problem may quote the file, whose control characters must not reach a terminal.
        let problem = problem.to_string().replace(char::is_control, "\u{fffd}");
        Self::Invalid { path: path.to_owned(), problem }
    }
}
