//! The settings of the tasks that need no device.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Languages, Model, Source, files};

/// All that a saved model's folder holds.
pub const MODEL_FILES: [&str; 3] = [files::MODEL_CONFIG, files::MODEL_WEIGHTS, files::TOKENIZER];

/// Hashes the files of one corpus's sources, none of which is derived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FingerprintTask {
    pub sources: Vec<Source>,
}

/// Learns the tokenizer, from no derived source. Parents: each corpus's `Role::Fingerprint`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VocabularyTask {
    pub languages: Languages,
    pub size: usize,
    pub corpora: IndexMap<String, Vec<Source>>,
}

/// Turns one corpus into token shards. Parents: `Role::Vocabulary`, its `Role::Fingerprint` unless
/// all its sources are derived, the `Role::Derived` of those that are, and a `Role::HeldOut` for
/// each corpus that one excludes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CorpusTask {
    pub name: String,
    pub languages: Languages,
    pub sources: Vec<Source>,
    /// Whether it is for scoring, so that no turn is dropped and no reference altered.
    pub held_out: bool,
}

/// Counts the held-out turns that occur in a training corpus. No task depends on it, so new test
/// data retrains nothing. Parents: `Role::Corpus`, and each `Role::HeldOut`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaksTask {
    pub corpus: String,
    pub held_out: Vec<String>,
}

/// Finds the pairs of `corpus` that are most like those of `like`. Parents: both `Role::Corpus`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetrieveTask {
    pub corpus: String,
    pub like: String,
    pub top: usize,
    pub limit: Option<usize>,
}

/// Cuts a corpus into chunks to translate, and refuses one with nothing to translate. Parents:
/// `Role::Corpus`, and `Role::Model` if that is a saved one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitTask {
    pub corpus: String,
    pub chunks: usize,
    /// Those of the model that will translate. Left open, the saved model tells them.
    pub languages: Option<Languages>,
}

/// Hashes the files of a saved model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HashModelTask {
    pub folder: PathBuf,
}

/// Checks a saved model and copies it, so that its output serves as a `Role::Model` and as a
/// `Role::Vocabulary`. Parents: `Role::ModelFingerprint`, and the `Role::Vocabulary` that the model
/// must have, if the job names one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyModelTask {
    pub folder: PathBuf,
    /// The model must have one of them.
    pub directions: Vec<Languages>,
    /// What it must have too, but for the dropouts.
    pub shape: Option<Model>,
}
