//! Why an evaluation cannot be made.

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// An input that a caller can mend by supplying something has a variant of its own, so that the
/// caller can say how.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    /// It holds the name of a blind test set.
    #[error("{0} has no references")]
    NoReferences(String),
    #[error("turns are translated from {}", .0.join(" and "))]
    SeveralSources(Vec<String>),
    #[error("the translations' language is not known")]
    NoLanguage,
    #[error("{purpose} needs earlier turns, and {test} has none")]
    NoContext { purpose: &'static str, test: String },
    #[error("{file}:{line}: this is BPE")]
    Tokenized { file: String, line: usize },
    #[error("{file} is not the key of rating sheets: {cause}")]
    NotAKey { file: String, cause: String },
    #[error(transparent)]
    Metric(#[from] mmt_metrics::Error),
    #[error(transparent)]
    Read(#[from] mmt_dialogue::Error),
}
