//! The units of work that a job breaks into, and the keys under which jobs share them.

use std::{fmt, ops::RangeInclusive};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Context, Evaluate, Execution, Head, Languages, Model, Optimizer, Ramp, Resources, Sides,
    Source, Turns, Validate,
};

/// Enters every key. Raise it when the same settings come to give another result.
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Unique in its plan. A training task has its stage's name.
    pub name: String,
    pub kind: TaskKind,
    pub parents: Vec<Parent>,
}

/// A task whose output folder another task reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub role: Role,
    /// Its place in [`crate::Plan::tasks`], always before its child's.
    pub task: usize,
}

/// What a parent's output is to its child. It serialises as text, so it can key a JSON map.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Role {
    /// The hashes of the named corpus's files. Of `Vocabulary` and `Corpus`.
    Fingerprint(String),
    /// The tokenizer. Of `Corpus` and `Train`.
    Vocabulary,
    /// The named corpus's token shards. Of `Train` and `Evaluate`.
    Corpus(String),
    /// A `Train` output: the stage before, or the stage to score.
    Model,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fingerprint(name) => write!(f, "fingerprint:{name}"),
            Self::Vocabulary => f.write_str("vocabulary"),
            Self::Corpus(name) => write!(f, "corpus:{name}"),
            Self::Model => f.write_str("model"),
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
        match text.split_once(':') {
            Some(("fingerprint", name)) => Ok(Self::Fingerprint(name.to_owned())),
            Some(("corpus", name)) => Ok(Self::Corpus(name.to_owned())),
            None if text == "vocabulary" => Ok(Self::Vocabulary),
            None if text == "model" => Ok(Self::Model),
            _ => Err(format!("unknown role {text:?}")),
        }
    }
}

/// Exactly the settings that decide a task's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskKind {
    Fingerprint(FingerprintTask),
    Vocabulary(VocabularyTask),
    Corpus(CorpusTask),
    Train(Box<TrainTask>),
    Evaluate(EvaluateTask),
}

/// Hashes one corpus's files. Files change, so every job runs its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FingerprintTask {
    pub sources: Vec<Source>,
}

/// Learns the tokenizer. Parents: each corpus's [`Role::Fingerprint`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VocabularyTask {
    pub languages: Languages,
    pub size: usize,
    pub corpora: IndexMap<String, Vec<Source>>,
}

/// Turns one corpus into token shards. Parents: its [`Role::Fingerprint`], [`Role::Vocabulary`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CorpusTask {
    pub name: String,
    pub languages: Languages,
    pub sources: Vec<Source>,
}

/// Trains one stage. Parents: [`Role::Vocabulary`], a [`Role::Corpus`] for each corpus of its
/// losses and validation, and [`Role::Model`] unless it is the first stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainTask {
    pub stage: String,
    pub seed: u64,
    pub languages: Languages,
    pub model: Model,
    pub context: Option<Context>,
    pub length: Length,
    pub shards: usize,
    /// In the job file's order, without those of weight 0.
    pub losses: Vec<TrainLoss>,
    pub label_smoothing: f32,
    /// The settings in force, whichever stage set them.
    pub optimizer: Optimizer,
    /// Whether the schedule and Adam's moments start anew. True for the first stage.
    pub restart_optimizer: bool,
    pub validate: Option<Validate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Length {
    Steps(u64),
    /// Passes over the samples of the stage's first loss.
    Epochs(u64),
}

/// A [`crate::Loss`] with nothing left open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainLoss {
    pub name: String,
    pub objective: Objective,
    pub data: Vec<String>,
    pub weight: f64,
    pub ramp: Option<Ramp>,
    /// The most tokens that it puts in one shard.
    pub tokens: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Objective {
    Translate { turns: Turns },
    Utterance { sides: Sides, head: Head },
    Speaker { sides: Sides, head: Head },
}

/// Scores a stage's model. Parents: [`Role::Model`], and a [`Role::Corpus`] for each corpus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvaluateTask {
    pub languages: Languages,
    pub settings: Evaluate,
}

impl TaskKind {
    /// Whether it computes on a device, so that its result depends on the [`Execution`].
    pub fn uses_tensors(&self) -> bool {
        matches!(self, Self::Train(_) | Self::Evaluate(_))
    }
}

impl Task {
    /// Names the task by what it computes, as 64 hex digits.
    ///
    /// `parent_digests` are the digests of the parents' outputs, in the order of `parents`.
    /// `job_id` counts only for a fingerprint, and `execution` only for a tensor task.
    ///
    /// # Panics
    /// If a digest is missing, or a tensor task is given no execution.
    pub fn key(
        &self,
        job_id: &str,
        parent_digests: &[impl AsRef<str>],
        execution: Option<Execution>,
    ) -> String {
        assert_eq!(parent_digests.len(), self.parents.len(), "one digest for each parent");
        let roles = self.parents.iter().map(|parent| &parent.role);
        let inputs: Vec<_> = roles.zip(parent_digests.iter().map(AsRef::as_ref)).collect();
        let job_id = matches!(self.kind, TaskKind::Fingerprint(_)).then_some(job_id);
        let execution = (self.kind.uses_tensors())
            .then(|| execution.expect("execution is settled before a tensor task is keyed"));
        let identity = serde_json::to_vec(&(FORMAT_VERSION, &self.kind, inputs, job_id, execution))
            .expect("a task holds only what JSON can express");
        hex::encode(Sha256::digest(identity))
    }

    /// How many ranks may run it. Only training takes several, and never more than its shards.
    pub fn ranks(&self, resources: &Resources) -> RangeInclusive<usize> {
        let TaskKind::Train(train) = &self.kind else { return 1..=1 };
        let most = resources.max.map_or(train.shards, |max| max.min(train.shards));
        resources.min.min(most)..=most
    }
}
