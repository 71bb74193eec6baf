//! What can go wrong in an import or an export.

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
    /// Passes on an error that already names its file.
    pub(crate) fn input(cause: impl fmt::Display) -> Self {
        Self::Input(cause.to_string())
    }

    pub(crate) fn output(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Output { path: path.to_owned(), cause }
    }

    /// A problem may quote the file, whose control characters must not reach a terminal.
    pub(crate) fn in_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self::Input(format!("{}: {problem}", path.display()).replace(char::is_control, "\u{fffd}"))
    }
}
