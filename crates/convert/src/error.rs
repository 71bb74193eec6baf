//! What can go wrong in an import.

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file is missing or damaged, or the model is of a kind that mmt cannot run.
    #[error("{0}")]
    Input(String),
    #[error("cannot write {}: {cause}", path.display())]
    Output { path: PathBuf, cause: io::Error },
}

impl Error {
    /// A problem may quote the file, whose control characters must not reach a terminal.
    pub(crate) fn in_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self::Input(format!("{}: {problem}", path.display()).replace(char::is_control, "\u{fffd}"))
    }
}
