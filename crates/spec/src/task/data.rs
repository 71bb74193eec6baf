//! The settings of the tasks that need no device.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Augment, Languages, Model, Source, files};

/// All that a saved model's folder holds.
pub const MODEL_FILES: [&str; 3] = [files::MODEL_CONFIG, files::MODEL_WEIGHTS, files::TOKENIZER];

/// Hashes the files of one corpus's sources, none of which is derived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FingerprintTask {
    pub sources: Vec<Source>,
    /// With the job's languages, it also reads the dialogues, for [`crate::Outcome::sketch`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sketch: Option<Languages>,
}

impl FingerprintTask {
    pub fn new(sources: Vec<Source>) -> Self {
        Self { sources, sketch: None }
    }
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
/// each corpus in `decontaminate` or in a source's `exclude`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CorpusTask {
    pub name: String,
    pub languages: Languages,
    pub sources: Vec<Source>,
    /// Whether it is for scoring, so that no turn is dropped.
    pub held_out: bool,
    /// The held-out corpora whose dialogues are removed from a training corpus.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decontaminate: Vec<String>,
    /// The references that the job needs of a held-out corpus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub references: Option<References>,
}

impl CorpusTask {
    /// The task of a training corpus that is compared with no held-out data.
    pub fn new(name: &str, languages: Languages, sources: Vec<Source>) -> Self {
        let (name, decontaminate) = (name.into(), Vec::new());
        Self { name, languages, sources, held_out: false, decontaminate, references: None }
    }
}

/// Which turns of a held-out corpus must have a reference translation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum References {
    /// Validation and sweeps score every turn that is spoken in the source language.
    All,
    /// An evaluation does too, but it also translates a blind test set without scoring it.
    AllOrNone,
}

impl References {
    /// Whether it is enough that `translated` of the `spoken` turns have a reference.
    pub fn are_met(self, spoken: usize, translated: usize) -> bool {
        translated == spoken || (self == Self::AllOrNone && translated == 0)
    }
}

/// Makes a prepared corpus anew from its dialogues, for the opposite direction or augmented.
/// Parents: `Role::Vocabulary`, and the `Role::Corpus` or `Role::HeldOut` of `corpus`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RewriteTask {
    pub corpus: String,
    pub held_out: bool,
    /// The name of the result.
    pub name: String,
    /// Whether the result has the languages of `corpus` the other way round.
    pub reversed: bool,
    pub augment: Option<Augment>,
    /// It seeds the augmentation, and is 0 without one.
    pub seed: u64,
}

/// Finds the held-out turns that occur in a training corpus, for the report and for the score on
/// unseen turns. Parents: `Role::Corpus`, and each `Role::HeldOut`.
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
    /// The languages of the model that will translate, unless that is a saved one.
    pub languages: Option<Languages>,
}

/// Hashes the files of a saved model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HashModelTask {
    pub folder: PathBuf,
}

/// Checks a saved model and copies it, so that its output serves as a `Role::Model` and as a
/// `Role::Vocabulary`. Parents: `Role::ModelFingerprint`, and the `Role::Vocabulary` that the model
/// must have, if the job names one. With `adapt`, also the `Role::Fingerprint` of each of its corpora.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyModelTask {
    pub folder: PathBuf,
    /// The model must translate in one of these directions.
    pub directions: Vec<Languages>,
    /// The shape that the model must have. Its dropouts may differ.
    pub shape: Option<Model>,
    /// Only the model that a job starts from is adapted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapt: Option<Adapt>,
}

/// How a published model is made ready for a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adapt {
    pub languages: Languages,
    pub both_directions: bool,
    /// Whether the tokens that the languages do not need are removed.
    pub trim: bool,
    /// The training text, whose characters the vocabulary must have. No source is derived.
    pub corpora: IndexMap<String, Vec<Source>>,
}
