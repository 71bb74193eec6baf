//! What a parent's output is to its child.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It serialises as text, so it can key a JSON map.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Role {
    /// The hashes of the named corpus's files.
    Fingerprint(String),
    /// The hashes of a saved model's files.
    ModelFingerprint,
    /// A folder with the tokenizer.
    Vocabulary,
    /// The named corpus's token shards, cleaned for training.
    Corpus(String),
    /// The named corpus's token shards, with nothing dropped.
    HeldOut(String),
    /// The held-out turns that occur in the named training corpus.
    Leaks(String),
    /// The dialogues of a corpus's derived source, in parts that follow each other. Both count
    /// from 0.
    Derived { source: usize, part: usize },
    /// A corpus, split for translation.
    Chunks,
    /// A folder with `model/`: the model to start from, to translate with, or to score.
    Model,
    /// The named held-out corpus's dialogues, with the context that a reverse model supplied.
    Context(String),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fingerprint(name) => write!(f, "fingerprint:{name}"),
            Self::ModelFingerprint => f.write_str("model-fingerprint"),
            Self::Vocabulary => f.write_str("vocabulary"),
            Self::Corpus(name) => write!(f, "corpus:{name}"),
            Self::HeldOut(name) => write!(f, "held-out:{name}"),
            Self::Leaks(name) => write!(f, "leaks:{name}"),
            Self::Derived { source, part } => write!(f, "derived:{source}:{part}"),
            Self::Chunks => f.write_str("chunks"),
            Self::Model => f.write_str("model"),
            Self::Context(name) => write!(f, "context:{name}"),
        }
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.to_string()
    }
}

impl TryFrom<String> for Role {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let unknown = || format!("unknown role {text:?}");
        let number = |digits: &str| digits.parse().map_err(|_| unknown());
        Ok(match text.split(':').collect::<Vec<_>>()[..] {
            ["fingerprint", name] => Self::Fingerprint(name.into()),
            ["model-fingerprint"] => Self::ModelFingerprint,
            ["vocabulary"] => Self::Vocabulary,
            ["corpus", name] => Self::Corpus(name.into()),
            ["held-out", name] => Self::HeldOut(name.into()),
            ["leaks", name] => Self::Leaks(name.into()),
            ["derived", source, part] => {
                Self::Derived { source: number(source)?, part: number(part)? }
            }
            ["chunks"] => Self::Chunks,
            ["model"] => Self::Model,
            ["context", name] => Self::Context(name.into()),
            _ => return Err(unknown()),
        })
    }
}
