//! What can go wrong in a task.

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "stage {stage} diverged at step {step}: {symptom}; lower `optimizer.learning_rate`, \
         lengthen `optimizer.warmup`, or set `optimizer.clip`"
    )]
    Diverged { stage: String, step: u64, symptom: String },
    /// The task or a stored file is wrong, and will be wrong again.
    #[error("{0}")]
    Invalid(String),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot start the threads to compute on: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Data(#[from] mmt_corpus::Error),
    #[error(transparent)]
    Engine(#[from] mmt_ops::Error),
    #[error(transparent)]
    Model(#[from] mmt_model::Error),
    #[error(transparent)]
    Scoring(#[from] mmt_metrics::Error),
}

impl Error {
    /// Whether another attempt would fail in the same way.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Diverged { .. } | Self::Invalid(_) | Self::Scoring(_) => true,
            Self::Io { .. } | Self::Threads(_) => false,
            Self::Data(error) => error.is_permanent(),
            Self::Engine(error) => error.is_permanent(),
            Self::Model(error) => error.is_permanent(),
        }
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn in_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self::Invalid(format!("{}: {problem}", path.display()))
    }
}
