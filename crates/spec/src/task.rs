//! The units of work that a job breaks into, and the keys under which jobs share them.

mod data;
mod role;
mod tensor;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, de};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub use self::data::*;
pub use self::role::Role;
pub use self::tensor::*;
use crate::{Execution, ProbeTask, Resources, Source, hub_name};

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

/// Exactly the settings that decide a task's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskKind {
    Fingerprint(FingerprintTask),
    Vocabulary(VocabularyTask),
    Corpus(CorpusTask),
    Rewrite(RewriteTask),
    Leaks(LeaksTask),
    Retrieve(RetrieveTask),
    Split(SplitTask),
    HashModel(HashModelTask),
    CopyModel(CopyModelTask),
    Train(Box<TrainTask>),
    Translate(TranslateTask),
    Reverse(ReverseTask),
    Validate(ValidateTask),
    Evaluate(EvaluateTask),
    Probe(ProbeTask),
}

impl TaskKind {
    /// Reads a task that another program wrote. A key names all of a task's settings, so a setting
    /// that this build would pass over, at any depth, is an error.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let kind: Self = serde_json::from_str(json)?;
        let understood: Value = serde_json::from_str(&serde_json::to_string(&kind)?)?;
        match first_unknown(&serde_json::from_str(json)?, &understood) {
            Some(key) => Err(de::Error::custom(format_args!("unknown setting `{key}`"))),
            None => Ok(kind),
        }
    }

    /// Enters the task's key. Raise a kind's version when the same settings and inputs come to
    /// give another result. Later tasks then run again only where that result really differs.
    fn version(&self) -> u32 {
        match self {
            Self::Fingerprint(_)
            | Self::Rewrite(_)
            | Self::HashModel(_)
            | Self::Train(_)
            | Self::Probe(_) => 1,
            Self::Vocabulary(_)
            | Self::Leaks(_)
            | Self::Retrieve(_)
            | Self::Split(_)
            | Self::CopyModel(_)
            | Self::Translate(_)
            | Self::Validate(_) => 2,
            Self::Corpus(_) | Self::Reverse(_) | Self::Evaluate(_) => 3,
        }
    }

    /// Whether it computes on a device, so that its result depends on the [`Execution`].
    pub fn uses_tensors(&self) -> bool {
        use TaskKind::{Evaluate, Probe, Reverse, Train, Translate, Validate};
        matches!(self, Train(_) | Translate(_) | Reverse(_) | Validate(_) | Evaluate(_) | Probe(_))
    }

    /// Whether it hashes the user's files. They change, so every job runs its own.
    pub fn is_fingerprint(&self) -> bool {
        matches!(self, Self::Fingerprint(_) | Self::HashModel(_))
    }

    pub fn train(&self) -> Option<&TrainTask> {
        if let Self::Train(task) = self { Some(task) } else { None }
    }

    /// The parts that its ranks can share among them. Of a job's tasks, only training has several.
    pub fn shards(&self) -> usize {
        match self {
            Self::Train(task) => task.shards,
            Self::Probe(ProbeTask::AllReduce { ranks }) => *ranks,
            _ => 1,
        }
    }

    /// Every file, pattern and object of the user's that it reads. All else comes from its parents.
    pub fn paths(&self) -> Vec<PathBuf> {
        let of = |sources: &Vec<Source>| sources.iter().flat_map(Source::paths).cloned().collect();
        match self {
            Self::Fingerprint(FingerprintTask { sources, .. })
            | Self::Corpus(CorpusTask { sources, .. }) => of(sources),
            Self::Vocabulary(task) => task.corpora.values().flat_map(of).collect(),
            Self::HashModel(HashModelTask { folder }) => model_files(folder),
            Self::CopyModel(CopyModelTask { folder, adapt, .. }) => {
                let corpora = adapt.iter().flat_map(|adapt| adapt.corpora.values());
                model_files(folder).into_iter().chain(corpora.flat_map(of)).collect()
            }
            Self::Rewrite(_)
            | Self::Leaks(_)
            | Self::Retrieve(_)
            | Self::Split(_)
            | Self::Train(_)
            | Self::Translate(_)
            | Self::Reverse(_)
            | Self::Validate(_)
            | Self::Evaluate(_)
            | Self::Probe(_) => Vec::new(),
        }
    }
}

/// A published model comes from the Hub, and so is none of the user's files.
fn model_files(model: &Path) -> Vec<PathBuf> {
    let names = MODEL_FILES.iter().filter(|_| hub_name(model).is_none());
    names.map(|name| model.join(name)).collect()
}

/// The path of a key that `written` has and `understood` lacks.
fn first_unknown(written: &Value, understood: &Value) -> Option<String> {
    let inside = |step: String, written, understood: Option<&Value>| match understood {
        Some(understood) => Some(format!("{step}.{}", first_unknown(written, understood)?)),
        None => Some(step),
    };
    match written {
        Value::Object(map) => {
            map.iter().find_map(|(key, value)| inside(key.clone(), value, understood.get(key)))
        }
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| inside(index.to_string(), item, understood.get(index))),
        _ => None,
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
        let job_id = self.kind.is_fingerprint().then_some(job_id);
        let execution = (self.kind.uses_tensors())
            .then(|| execution.expect("execution is settled before a tensor task is keyed"));
        let identity =
            serde_json::to_vec(&(self.kind.version(), &self.kind, inputs, job_id, execution))
                .expect("a task holds only what JSON can express");
        hex::encode(Sha256::digest(identity))
    }

    /// Whether its output has the ids and speakers of its held-out corpora. No digest covers those,
    /// so such a parent enters [`Task::key`] by its own key.
    pub fn reports_names(&self) -> bool {
        matches!(self.kind, TaskKind::Rewrite(_) | TaskKind::Reverse(_) | TaskKind::Evaluate(_))
    }

    /// How many ranks may run it. Only training takes several, and never more than its shards.
    pub fn ranks(&self, resources: &Resources) -> RangeInclusive<usize> {
        let most = self.kind.shards().min(resources.max.unwrap_or(usize::MAX));
        resources.min.min(most)..=most
    }
}
