//! What can go wrong on the way to a published model.

use std::fmt::Display;

use hf_hub::HFError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name is wrong, or the model is not one that this user can have or that mmt can run.
    #[error("{0}")]
    Invalid(String),
    /// The Hub gave no answer, and the cache does not have the model.
    #[error("{0}")]
    Unreachable(String),
    /// A download or the disk failed, and another attempt may succeed.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn invalid(name: impl Display, problem: impl Display) -> Self {
        Self::Invalid(format!("{name}: {problem}"))
    }

    /// Words an error of the client library, for the model called `name`.
    pub(crate) fn of_client(name: impl Display, error: HFError) -> Self {
        use HFError::*;
        // The library names these two refusals for some requests, and not for others.
        let error = match error {
            Http { context } if context.status == 401 => AuthRequired { context },
            Http { context } if context.status == 403 => Forbidden { context },
            other => other,
        };
        match error {
            // The Hub does not tell a stranger whether a private model exists.
            AuthRequired { .. } => Self::invalid(
                name,
                "the Hub has no such model, or wants a token for it; check the name, or set HF_TOKEN",
            ),
            Forbidden { .. } => Self::invalid(
                name,
                "the Hub refuses this model; if it is gated, accept its terms on its page, and set \
                 HF_TOKEN",
            ),
            RepoNotFound { .. } | RevisionNotFound { .. } => {
                Self::invalid(name, "the Hub has no such model or revision")
            }
            Url(cause) => Self::Invalid(format!("HF_ENDPOINT is not an address: {cause}")),
            Request { .. } | Http { .. } | RateLimited { .. } => {
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
                let cause = causes.last().expect("the error itself comes first");
                Self::Unreachable(format!(
                    "{name}: cannot reach the Hub ({cause}); without it, name the folder that \
                     `mmtctl import` has made of the model on another machine"
                ))
            }
            _ => Self::Failed(format!("{name}: cannot download it: {error}")),
        }
    }
}
