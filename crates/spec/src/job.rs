//! A job, with every default filled in and every path absolute.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    Checkpoint, Evaluate, Kernels, Model, Optimizer, Precision, Resources, Source, Stage, names,
};

/// What a job file says. [`crate::load`] reads one, and [`crate::Plan::new`] checks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a job")]
pub struct Job {
    pub name: String,
    #[serde(default = "default_seed")]
    pub seed: u64,
    pub languages: Languages,
    /// Each corpus's name, and the sources pooled under it.
    pub data: IndexMap<String, Vec<Source>>,
    #[serde(default)]
    pub vocabulary: Vocabulary,
    #[serde(default)]
    pub model: Model,
    /// The first stage's optimizer, unless that stage has its own.
    #[serde(default)]
    pub optimizer: Optimizer,
    pub stages: Vec<Stage>,
    /// Scores the last stage's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluate: Option<Evaluate>,
    #[serde(default)]
    pub resources: Resources,
    /// Left open, it follows the device: see [`Job::execution`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    #[serde(default)]
    pub kernels: Kernels,
    #[serde(default)]
    pub checkpoint: Checkpoint,
    /// Whether steps on CUDA replay as graphs. It changes no result.
    #[serde(default = "default_graphs")]
    pub graphs: bool,
}

fn default_seed() -> u64 {
    1
}

fn default_graphs() -> bool {
    true
}

impl Job {
    /// The stages that run: all but those with `skip: true`.
    pub fn active_stages(&self) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(|stage| !stage.skip)
    }

    /// The job as a job file, which loads to the same job.
    pub fn to_yaml(&self) -> String {
        serde_yaml::to_string(self).expect("a job holds only what YAML can express")
    }
}

/// The direction of translation, as language codes such as `en`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "languages such as {source: en, target: de}")]
pub struct Languages {
    pub source: String,
    pub target: String,
}

/// The byte-level BPE vocabulary that both languages share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a vocabulary such as {size: 32000}")]
pub struct Vocabulary {
    /// The most tokens, special ones included. A small corpus may yield fewer.
    pub size: usize,
    /// The corpora to learn from. Left empty, those of the first stage.
    #[serde(deserialize_with = "names::one_or_many")]
    pub data: Vec<String>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self { size: 32_000, data: Vec::new() }
    }
}
