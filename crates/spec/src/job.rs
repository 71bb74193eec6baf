//! A job, with every default filled in and every path absolute.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::suggest;
use crate::{
    Augment, Checkpoint, Derived, DeviceKind, Evaluate, Execution, Kernels, Languages, Model,
    ModelRef, Optimizer, Precision, Problem, Resources, Source, Stage, SweepRound, Trace, names,
};

/// What a job file says. [`crate::load`] reads one, and [`crate::Plan::new`] checks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a job")]
pub struct Job {
    pub name: String,
    #[serde(default = "default_seed")]
    pub seed: u64,
    pub languages: Languages,
    /// Whether one model learns, and is scored on, the opposite direction too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub both_directions: bool,
    /// Where the relative data paths of this file, and of those that it extends, start unless
    /// `--data-dir` is given. By default each file's start at its own folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_dir: Option<PathBuf>,
    /// Each corpus's name, and the sources pooled under it.
    pub data: IndexMap<String, Vec<Source>>,
    /// Whether validation and test dialogues are removed from the training data. By default they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decontaminate: Option<bool>,
    /// Adds masked spans, glossary terms and noise to the training data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub augment: Option<Augment>,
    /// The model to start from: a saved model's folder, a job's id, or `hf:OWNER/NAME` for a
    /// published one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub init: Option<PathBuf>,
    /// Whether a published model loses the tokens that the job's languages do not need.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub trim_vocabulary: bool,
    /// The vocabulary to learn. With `init`, the saved model supplies it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vocabulary: Option<Vocabulary>,
    /// The model's shape. With `init`, the saved model supplies it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Model>,
    /// The first stage's optimizer, unless that stage has its own.
    #[serde(default)]
    pub optimizer: Optimizer,
    #[serde(default)]
    pub stages: Vec<Stage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<SweepRound>,
    /// Scores the last stage's model, or with no stages that of `init`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluate: Option<Evaluate>,
    #[serde(default)]
    pub resources: Resources,
    /// The number format of training. The default is `bf16` on CUDA and `f32` elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    #[serde(default)]
    pub kernels: Kernels,
    #[serde(default)]
    pub checkpoint: Checkpoint,
    /// Whether steps on CUDA replay as graphs. It changes no result.
    #[serde(default = "default_graphs")]
    pub graphs: bool,
    /// Writes a timeline of a few steps of each stage, for Perfetto. It changes no result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// The contents of every job file that a `{job: FILE}` names, directly or through another. They
    /// travel with the job, since the coordinator sees none of the user's files.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub other_jobs: IndexMap<PathBuf, Job>,
}

fn default_seed() -> u64 {
    1
}

fn default_graphs() -> bool {
    true
}

impl Job {
    /// The kind of device that the job insists on, if any.
    pub fn required_device(&self) -> Option<DeviceKind> {
        self.resources.device
    }

    /// Settles the job's execution on `device`.
    pub fn execution(&self, device: DeviceKind) -> Execution {
        let precision = self.precision.unwrap_or(Execution::default_on(device).precision);
        Execution { device, precision, kernels: self.kernels }
    }

    /// The stages that run: all but those with `skip: true`.
    pub fn active_stages(&self) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(|stage| !stage.skip)
    }

    /// Whether mmt 0.1 stored it, so that it must keep that release's tasks. Every later job has
    /// its `decontaminate` filled in by [`crate::Plan::new`].
    pub(crate) fn is_from_first_release(&self) -> bool {
        self.decontaminate.is_none()
    }

    /// Its own direction, and then the opposite one if it has both.
    pub fn directions(&self) -> Vec<Languages> {
        let opposite = self.both_directions.then(|| self.languages.reversed());
        [self.languages.clone()].into_iter().chain(opposite).collect()
    }

    /// The names of corpora or losses, and after them those of their reversed forms if the job
    /// has both directions.
    pub fn in_each_direction(&self, names: &[String]) -> Vec<String> {
        let reversed = names.iter().filter(|_| self.both_directions);
        let reversed = reversed.map(|name| self.languages.reversed_name(name));
        names.iter().cloned().chain(reversed).collect()
    }

    /// A stage's number among the active ones.
    pub(crate) fn position(&self, name: &str) -> Result<usize, Problem> {
        if let Some(position) = self.active_stages().position(|stage| stage.name == name) {
            return Ok(position);
        }
        if self.stages.iter().any(|stage| stage.name == name) {
            return Err(Problem::new(format!("stage `{name}` is skipped")));
        }
        let remedy = suggest(name, self.active_stages().map(|stage| &stage.name));
        Err(Problem::new(format!("no stage `{name}`; {remedy}")))
    }

    /// The optimizer of each active stage: its own, or else that of the stage before.
    pub(crate) fn optimizers(&self) -> impl Iterator<Item = (&Stage, Optimizer)> {
        self.active_stages().scan(self.optimizer.clone(), |in_force, stage| {
            if let Some(own) = &stage.optimizer {
                *in_force = own.over(&self.optimizer);
            }
            Some((stage, in_force.clone()))
        })
    }

    /// The evaluations of the active stages, and the job's own.
    pub(crate) fn evaluations(&self) -> impl Iterator<Item = &Evaluate> {
        self.active_stages().filter_map(|stage| stage.evaluate.as_ref()).chain(&self.evaluate)
    }

    /// The job files that its `with` and `reverse_model` keys name.
    pub(crate) fn job_files(&self) -> impl Iterator<Item = &PathBuf> {
        let translators = self.data.values().flatten().filter_map(|source| source.with.as_ref());
        let reversers = self.evaluations().filter_map(|settings| settings.reverse_model.as_ref());
        translators.chain(reversers).filter_map(|model| match model {
            ModelRef::Job { job, .. } => Some(job),
            ModelRef::Stage(_) | ModelRef::Saved { .. } => None,
        })
    }

    /// The named corpora, and those whose text reaches them through `translate` or `retrieve`.
    pub(crate) fn with_origins<'a>(
        &'a self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> IndexSet<&'a str> {
        let mut found = IndexSet::from_iter(names);
        let mut next = 0;
        while let Some(&name) = found.get_index(next) {
            found.extend(self.data[name].iter().filter_map(Source::derived).map(|derived| {
                let (Derived::Translate { corpus, .. } | Derived::Retrieve { corpus, .. }) =
                    derived;
                corpus
            }));
            next += 1;
        }
        found
    }

    /// The job as a job file, which loads to the same job. Data paths under `data_dir` are written
    /// from there, so that they follow `--data-dir`.
    pub fn to_yaml(&self) -> String {
        let mut job = self.clone();
        self.data_dir.iter().for_each(|folder| job.start_data_at(folder));
        serde_yaml::to_string(&job).expect("a job holds only what YAML can express")
    }

    fn start_data_at(&mut self, folder: &Path) {
        for source in self.data.values_mut().flatten() {
            for path in source.path.iter_mut().chain(source.files.values_mut()) {
                *path = path.strip_prefix(folder).unwrap_or(path).to_owned();
            }
        }
        self.other_jobs.values_mut().for_each(|other| other.start_data_at(folder));
    }
}

/// The byte-level BPE vocabulary that both languages share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a vocabulary such as {size: 32000}")]
pub struct Vocabulary {
    /// The most tokens, special ones included. A small corpus may yield fewer.
    pub size: usize,
    /// The corpora to learn from. By default they are those of the first stage.
    #[serde(deserialize_with = "names::one_or_many")]
    #[schemars(with = "names::OneOrMany")]
    pub data: Vec<String>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self { size: 32_000, data: Vec::new() }
    }
}
