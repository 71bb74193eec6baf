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
        use mmt_ops::Error::{NoCuda, OutOfMemory, Unsupported};

        let is_bad_input = match &error {
            Error::Invalid(_) | Error::Model(_) => true,
            Error::Data(error) => error.is_permanent(),
            // The engine's own remedy is one for training.
            Error::Engine(OutOfMemory { device }) => {
                return Self::Failed(format!(
                    "out of memory on {device}; end other programs that use it, lower `--beam`, \
                     or use `--device cpu`"
                ));
            }
            // A device that is too old or computes wrongly is no fault of the request.
            Error::Engine(error) => matches!(error, NoCuda | Unsupported(_)),
        };
        (if is_bad_input { Self::BadInput } else { Self::Failed })(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_of_the_gpu_is_not_bad_input() {
        let refusal = |error: mmt_ops::Error| Refusal::from(Error::from(error));
        let full = refusal(mmt_ops::Error::OutOfMemory { device: "the GPU".into() });
        assert!(matches!(full, Refusal::Failed(text) if text.contains("`--device cpu`")));
        let old = mmt_ops::Error::OldGpu { major: 7, minor: 5 };
        for error in [old, mmt_ops::Error::Mismatch("linear".into())] {
            assert!(matches!(refusal(error), Refusal::Failed(_)));
        }
        assert!(matches!(refusal(mmt_ops::Error::NoCuda), Refusal::BadInput(_)));
    }
}
