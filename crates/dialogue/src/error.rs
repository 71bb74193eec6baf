//! What can go wrong with data.

use std::{fmt::Display, io, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data or its settings are wrong, and will be wrong again.
    #[error("{0}")]
    Invalid(String),
    #[error("{file}: {cause}")]
    Io { file: String, cause: io::Error },
}

impl Error {
    /// Whether another attempt would fail in the same way.
    pub fn is_permanent(&self) -> bool {
        use io::ErrorKind::{
            InvalidData, InvalidInput, IsADirectory, NotFound, PermissionDenied, UnexpectedEof,
        };
        match self {
            Self::Invalid(_) => true,
            Self::Io { cause, .. } => matches!(
                cause.kind(),
                NotFound
                    | PermissionDenied
                    | IsADirectory
                    | InvalidData
                    | InvalidInput
                    | UnexpectedEof
            ),
        }
    }

    /// Messages quote users' files, whose control characters must not reach a terminal.
    pub fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string().replace(char::is_control, "\u{fffd}"))
    }

    pub fn in_file(path: &Path, message: impl Display) -> Self {
        Self::invalid(format_args!("{}: {message}", path.display()))
    }

    pub fn at_line(file: &str, line: usize, message: impl Display) -> Self {
        Self::invalid(format_args!("{file}:{line}: {message}"))
    }

    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { file: path.display().to_string(), cause }
    }
}

/// What is wrong at a row.
pub(crate) enum Fault {
    /// The other rows can be read without it.
    Row(String),
    /// It puts the other rows in doubt too.
    File(String),
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self::Row(cause)
    }
}
