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
    #[error(
        "stage {stage} drifted apart at step {step}, with loss {losses}: rank {rank} no longer \
         has the weights of rank 0. Nothing after step {agreed_at} was saved; run \
         `mmt-worker check` on their machines, and then `mmtctl resume`"
    )]
    Drifted { stage: String, step: u64, losses: String, rank: usize, agreed_at: u64 },
    /// This is no failure. The ranks were asked to stop, and rank 0 has written a checkpoint if it could.
    #[error("the stage was stopped")]
    Stopped,
    /// The checkpoint to resume from does not load, but an earlier one may.
    #[error(transparent)]
    DamagedCheckpoint(Box<Self>),
    /// A stored file is damaged, or of a format version that this mmt does not know.
    #[error("{}: {cause}", path.display())]
    Stored { path: PathBuf, cause: mmt_versioned::Error },
    /// The task or a stored file is wrong, and will be wrong again.
    #[error("{0}")]
    Invalid(String),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot start the threads to compute on: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Data(#[from] mmt_dialogue::Error),
    #[error(transparent)]
    Engine(#[from] mmt_ops::Error),
    #[error(transparent)]
    Model(#[from] mmt_model::Error),
    #[error(transparent)]
    Scoring(#[from] mmt_metrics::Error),
}

impl From<mmt_translate::Error> for Error {
    fn from(error: mmt_translate::Error) -> Self {
        match error {
            mmt_translate::Error::Invalid(problem) => Self::Invalid(problem),
            mmt_translate::Error::Data(error) => error.into(),
            mmt_translate::Error::Engine(error) => error.into(),
            mmt_translate::Error::Model(error) => error.into(),
        }
    }
}

impl Error {
    /// Whether another attempt would fail in the same way.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Diverged { .. } | Self::Drifted { .. } => true,
            Self::Stored { .. } | Self::Invalid(_) | Self::Scoring(_) => true,
            Self::Stopped | Self::DamagedCheckpoint(_) => false,
            Self::Io { .. } | Self::Threads(_) => false,
            Self::Data(error) => error.is_permanent(),
            Self::Engine(error) => error.is_permanent(),
            Self::Model(error) => error.is_permanent(),
        }
    }

    /// Whether the fault is in the user's data or settings, as opposed to how the task went.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Diverged { .. } | Self::Drifted { .. } => false,
            Self::Engine(error) => matches!(error, mmt_ops::Error::Unsupported(_)),
            other => other.is_permanent(),
        }
    }

    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub fn in_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self::Invalid(format!("{}: {problem}", path.display()))
    }
}
