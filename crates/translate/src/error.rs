//! What can go wrong while loading a model or translating.

use mmt_translate_protocol::Refusal;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The models or the dialogues do not fit each other.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Data(#[from] mmt_dialogue::Error),
    #[error(transparent)]
    Engine(#[from] mmt_ops::Error),
    #[error(transparent)]
    Model(#[from] mmt_model::Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let is_bad_input = match &error {
            Error::Invalid(_) | Error::Model(_) => true,
            Error::Data(error) => error.is_permanent(),
            Error::Engine(error) => error.is_permanent(),
        };
        (if is_bad_input { Self::BadInput } else { Self::Failed })(error.to_string())
    }
}
