//! What `mmtctl` asks of `mmt-worker session`, and what that answers.
//!
//! Only the worker links tensor code, so `translate`, `chat`, `serve`, `contrast` and `import` all
//! run it as a child process. This crate links none, and is the only place that declares their
//! messages.
//!
//! Each line of the worker's standard input is a JSON list of [`Request`]s, which it computes
//! together. Each line of its standard output is one [`Response`], with the id of its request.
//! [`Cancel`] and [`Ping`] are answered at once, even while a model is at work. With
//! `--shortest-first`, a line with little to translate interrupts the work on longer ones.
//! The worker ends once its input has ended and every request has its response. With
//! `--supervised` it does not wait for those.
//!
//! ```
//! use mmt_dialogue::Dialogue;
//! use mmt_translate_protocol::{Request, Translate};
//!
//! let dialogue = Dialogue::pair("en", "Thank you.", "Danke.");
//! let requests = [Request { id: 7, call: Translate::file(dialogue).into() }];
//! let line = serde_json::to_string(&requests)?;
//! assert!(line.starts_with(r#"[{"id":7,"call":{"Translate":"#));
//! assert_eq!(serde_json::from_str::<Vec<Request>>(&line)?, requests);
//! # Ok::<(), serde_json::Error>(())
//! ```

mod calls;
mod panics;
mod translate;
mod warnings;

use serde::{Deserialize, Serialize};

pub use calls::*;
pub use mmt_protect::{Glossary, Pattern};
pub use mmt_spec::Formality;
pub use panics::hide_panic_messages;
pub use translate::*;
pub use warnings::Warnings;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The sender chooses it, and uses none twice.
    pub id: u64,
    pub call: Call,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Response {
    /// The id of the request. Responses may come in any order.
    pub id: u64,
    pub result: Result<Answer, Refusal>,
}

/// Why a request has no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// See [`Cancel`].
    #[error("the request was cancelled")]
    Cancelled,
    /// The request, or a file that it names, is wrong. Other requests are not affected.
    #[error("{0}")]
    BadInput(String),
    /// The device or the machine failed.
    #[error("{0}")]
    Failed(String),
}

/// Ties a kind of call to the type of its answer.
pub trait Method: Into<Call> {
    type Output;

    /// Gives `None` for the answer to another kind of call.
    fn output(answer: Answer) -> Option<Self::Output>;
}

macro_rules! methods {
    ($($method:ident -> $output:ty),* $(,)?) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Call {
            $($method($method)),*
        }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Answer {
            $($method($output)),*
        }

        $(
            impl From<$method> for Call {
                fn from(call: $method) -> Self {
                    Self::$method(call)
                }
            }

            impl Method for $method {
                type Output = $output;

                fn output(answer: Answer) -> Option<$output> {
                    if let Answer::$method(output) = answer { Some(output) } else { None }
                }
            }
        )*
    };
}

methods! {
    Load -> Loaded,
    Translate -> Vec<Translation>,
    Score -> Vec<ReferenceScore>,
    Import -> Imported,
    Export -> Exported,
    Cancel -> (),
    Ping -> Pong,
}
