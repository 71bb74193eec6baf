//! The plain records that pass between processes and end up in a job's files.

mod data;
mod scores;

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::data::{DataReport, Dropped, HashedFile, Overlap};
pub use self::scores::*;
use crate::{Execution, Languages, Metric, ProbeOutcome};

/// Who holds `user.token`, and so owns every job that mmt 0.1 stored.
pub const ADMINISTRATOR: &str = "admin";

/// The default of a field that names a job's owner.
pub fn administrator() -> String {
    ADMINISTRATOR.into()
}

/// A line of `metrics.jsonl`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepMetrics {
    pub stage: String,
    /// The stage's own step, from 1.
    pub step: u64,
    /// The weighted sum of `losses`.
    pub loss: f64,
    /// Each loss by name, before its weight and ramp.
    pub losses: IndexMap<String, f64>,
    /// The share of samples that each discrimination loss got right, from 0 to 1.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub accuracies: IndexMap<String, f64>,
    /// The λ of Eq. 14, in a stage that ramps a loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lambda: Option<f64>,
    pub learning_rate: f64,
    /// The target tokens of all shards together.
    pub target_tokens: u64,
    /// How long this step took.
    pub seconds: f64,
    /// The validation that followed this step, which is recorded only in the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<Box<Validation>>,
}

impl StepMetrics {
    /// What is worth a curve, by name. `loss` is the first.
    pub fn scalars(&self) -> impl Iterator<Item = (String, f64)> {
        let families = [("losses", &self.losses), ("accuracies", &self.accuracies)];
        let members = families.into_iter().flat_map(|(family, values)| {
            values.iter().map(move |(name, &value)| (format!("{family}/{name}"), value))
        });
        let speed = if self.seconds > 0.0 { self.target_tokens as f64 / self.seconds } else { 0.0 };
        let single = [("loss", self.loss), ("learning_rate", self.learning_rate)].into_iter();
        (single.chain([("tokens_per_second", speed)]))
            .chain(self.lambda.map(|lambda| ("lambda", lambda)))
            .map(|(name, value)| (name.to_owned(), value))
            .chain(members)
    }
}

/// One scoring of a stage's validation data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub step: u64,
    pub metric: Metric,
    pub value: f64,
    /// The cross-entropy per target token, which breaks ties in BLEU. A validation by perplexity
    /// has none, and neither has one that mmt 0.1 stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<f64>,
    /// Whether it beat every earlier one of the stage.
    pub best: bool,
    /// Each discrimination loss's accuracy on the validation data, from 0 to 1.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub accuracies: IndexMap<String, f64>,
    /// With two directions, the score of each under a name such as `de-en`. `value` is their mean.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub directions: IndexMap<String, f64>,
    /// The steps whose weights were averaged, if the score is of such a mean.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub averaged: Vec<u64>,
}

impl Validation {
    /// Orders two validations by one metric, the better first. A tie goes to the lower loss, and
    /// a loss that is not known counts as the highest.
    pub fn rank_against(&self, other: &Self) -> Ordering {
        let by_value = match self.metric {
            Metric::Bleu => other.value.total_cmp(&self.value),
            Metric::Perplexity => self.value.total_cmp(&other.value),
        };
        let [own, theirs] = [self, other].map(|one| one.loss.unwrap_or(f64::INFINITY));
        by_value.then(own.total_cmp(&theirs))
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The most hashes in an [`Outcome::sketch`].
pub const SKETCH_HASHES: usize = 256;

/// What a finished task reports beside its output folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub seconds: f64,
    /// How many steps a stage took, which `stop_after` may cut short.
    pub steps: u64,
    /// The hash of the weights that a stage wrote, or that were copied from a saved model.
    pub weights_sha256: Option<String>,
    /// The validation whose weights a stage kept, or the one that ranks a point of a sweep.
    pub validation: Option<Validation>,
    /// An evaluation's scores, the same as in its `scores.json`.
    pub scores: Evaluation,
    /// The corpora that an evaluation translated, but could not score.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub unscored: IndexMap<String, Unscored>,
    /// The task that prepares a corpus has one entry here, as in [`Report::data`].
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub data: IndexMap<String, DataReport>,
    /// What the check for leaks found of each held-out corpus in a training corpus.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlap: Vec<Overlap>,
    /// What a fingerprint hashed: a corpus's files, or a saved model's weights.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<HashedFile>,
    /// The lowest hashes of an export's dialogues, which tell whether another has most of them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub sketch: BTreeSet<u64>,
    /// Where the model that a task copied was published, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published: Option<Published>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<ProbeOutcome>,
}

/// Where a model was published, and on what terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    /// Its name on the Hugging Face Hub, as `OWNER/NAME`.
    pub name: String,
    /// The commit that was downloaded.
    pub revision: String,
    /// The licence that its model card names, if it names one.
    pub license: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Where a job stands: `status --json`, and `report.json` once it has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The job's id.
    pub job: String,
    pub name: String,
    pub state: State,
    /// Why the job waits, or why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<Execution>,
    pub stages: Vec<StageReport>,
    /// The scores that the job's `evaluate` gave.
    pub scores: Evaluation,
    /// The scores that it gave the model under `init`, before any training.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub scores_before: Evaluation,
    /// The corpora of that evaluation that have no references.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub unscored: IndexMap<String, Unscored>,
    /// Where the model under `init` was published, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<Published>,
    #[serde(default)]
    pub priority: i32,
    /// Who submitted it.
    #[serde(default = "administrator")]
    pub owner: String,
    /// The `--set` values that it was submitted with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// Each direction that its model translates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub languages: Vec<Languages>,
    /// The model under `init`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<ParentModel>,
    /// The files of each corpus.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub files: IndexMap<String, Vec<HashedFile>>,
    /// The corpora that training reads by name, and held-out ones as `held-out:NAME`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub data: IndexMap<String, DataReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlap: Vec<Overlap>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<RoundReport>,
}

/// The model that a job starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParentModel {
    /// A folder, a job's id or an `hf:` name.
    pub name: String,
    /// A published model has a revision in its name instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights_sha256: Option<String>,
}

/// One round of a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoundReport {
    pub stage: String,
    pub metric: Metric,
    /// Whether every point is scored, so that the first is the winner.
    pub decided: bool,
    /// The points from best to worst, and then those with no score yet.
    pub ranking: Vec<PointReport>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PointReport {
    /// Its place in the grid, from 1.
    pub point: usize,
    /// Each swept path's value.
    pub settings: IndexMap<String, serde_json::Value>,
    /// The settings in short, as one line.
    pub label: String,
    /// The task that trains it.
    #[serde(default)]
    pub task: String,
    pub state: State,
    pub value: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageReport {
    pub name: String,
    pub state: State,
    /// The last step done.
    pub step: u64,
    /// The steps planned, or taken once it has ended. With `epochs`, 0 until it starts.
    pub steps: u64,
    /// Whether another job had already trained it.
    pub reused: bool,
    /// How many ranks its latest attempt had.
    pub ranks: usize,
    /// What carries the gradients between its ranks, while it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// Names a rank that keeps the others waiting, while one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub straggler: Option<String>,
    pub weights_sha256: Option<String>,
    pub seconds: f64,
    /// The latest step's loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<f64>,
    /// The latest validation, or the best once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<Validation>,
    /// The scores that the stage's own `evaluate` gave.
    pub scores: Evaluation,
    /// The corpora of that evaluation that have no references.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub unscored: IndexMap<String, Unscored>,
}
