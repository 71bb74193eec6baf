//! The ways in which a command can fail, and their exit codes.

use std::error::Error;
use std::fmt::Display;
use std::process::ExitCode;

use mmt_proto::ConnectError;
use tonic::{Code, Status};

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The job or the operation failed.
    Operation(String),
    /// Bad usage or bad input.
    Input(String),
    /// The coordinator cannot be reached, for now.
    Unreachable(String),
    /// There is no token, or the coordinator and this program do not accept each other.
    Refused(String),
    /// The user knows already, so there is only an exit code.
    Silent(u8),
}

impl Failure {
    /// What a shell reports for a program ended by Ctrl-C.
    pub const INTERRUPTED: Self = Self::Silent(130);

    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    /// Gives a function for `map_err` that words an error as "cannot ACTION: CAUSE".
    pub fn cannot<E: Display>(action: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self::Operation(format!("cannot {action}: {cause}"))
    }

    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Operation(text)
            | Self::Input(text)
            | Self::Unreachable(text)
            | Self::Refused(text) => Some(text),
            Self::Silent(_) => None,
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Operation(_) => 1,
            Self::Input(_) => 2,
            Self::Unreachable(_) | Self::Refused(_) => 3,
            Self::Silent(code) => *code,
        })
    }
}

/// The layers between an error and its first cause only repeat each other.
fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source()).last()
}

impl From<ConnectError> for Failure {
    fn from(error: ConnectError) -> Self {
        let message = match root_cause(&error) {
            Some(cause) => format!("{error}: {cause}"),
            None => error.to_string(),
        };
        match error {
            ConnectError::BadAddress(_)
            | ConnectError::CaFile { .. }
            | ConnectError::Unencrypted(_) => Self::Input(message),
            ConnectError::Unreachable { .. } => Self::Unreachable(message),
            ConnectError::TokenFile { .. }
            | ConnectError::NotAToken(_)
            | ConnectError::Tls { .. } => Self::Refused(message),
        }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        // Only a status that the transport made up has a cause.
        if let Some(cause) = root_cause(&status) {
            return Self::Unreachable(format!("lost the coordinator: {cause}"));
        }
        let message = status.message().to_owned();
        match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => Self::Refused(message),
            Code::Unavailable => Self::Unreachable(format!("lost the coordinator: {message}")),
            Code::Unimplemented => {
                Self::Unreachable("that address is not a coordinator of this version".into())
            }
            Code::InvalidArgument | Code::NotFound | Code::OutOfRange => Self::Input(message),
            _ => Self::Operation(message),
        }
    }
}

impl From<mmt_evaluation::Error> for Failure {
    fn from(error: mmt_evaluation::Error) -> Self {
        use mmt_evaluation::Error::*;
        let remedy = match error {
            Read(cause) => return cause.into(),
            Invalid(_) | Metric(_) => return Self::input(error),
            NoReferences(_) => "give --ref",
            SeveralSources(_) => "give --language, the one to score translations into",
            NoLanguage => "give --language",
            NoContext { .. } => "give --ref dialogues, with --format",
            Tokenized { .. } => "give --tokenized",
            NotAKey { .. } => "give key.json first, then the sheets",
        };
        Self::Input(format!("{error}; {remedy}"))
    }
}

impl From<mmt_hub::Error> for Failure {
    fn from(error: mmt_hub::Error) -> Self {
        match error {
            mmt_hub::Error::Invalid(message) => Self::Input(message),
            other => Self::Operation(other.to_string()),
        }
    }
}

impl From<mmt_dialogue::Error> for Failure {
    fn from(error: mmt_dialogue::Error) -> Self {
        if error.is_permanent() { Self::input(error) } else { Self::Operation(error.to_string()) }
    }
}
