//! A computation that jobs share, and its attempts.

use std::collections::BTreeSet;

use mmt_artifacts::TASKS_FOLDER;
use mmt_proto::Cause;
use mmt_spec::{Outcome, Validation};
use serde::{Deserialize, Serialize};

use super::JobId;
use super::growth::Pace;
use super::queue::QueuePosition;
use super::spread::{Spread, Throughput};
use super::stop::Interruption;
use super::timing::Recent;

/// The name of the attempt that wrote a file or a folder under `tasks/KEY/ATTEMPT`.
pub fn attempt_name(path: &str) -> Option<&str> {
    path.strip_prefix(TASKS_FOLDER)?.strip_prefix('/')?.split('/').nth(1)
}

pub fn output_folder(attempt_folder: &str) -> String {
    format!("{attempt_folder}/output")
}

/// Names a task by what it computes: see [`mmt_spec::Task::key`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub String);

/// Counts launches over all tasks, from 1. No number is used twice.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct AttemptId(pub u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    pub(super) output: Option<Output>,
    pub(super) attempt: Option<Attempt>,
    /// The newest comes first.
    pub(super) checkpoints: Vec<Checkpoint>,
    /// The folders of attempts that gave no output. Checkpoints lie in them.
    pub(super) scratch: Vec<String>,
    pub(super) restarts: u32,
    /// Failed attempts since the last progress.
    pub(super) failures: u32,
    /// Attempts since the last progress that found the storage full or out of reach.
    #[serde(default)]
    pub(super) storage_failures: u32,
    pub(super) last_failure: String,
    pub(super) retry_at_ms: u64,
    /// Why its last attempt was stopped, until the next one starts.
    pub(super) interruption: Option<Interruption>,
    #[serde(default)]
    pub(super) spread: Spread,
    /// This and `validation` are saved only along with other changes.
    pub(super) progress: Progress,
    pub(super) validation: Option<Validation>,
    /// The nodes of live jobs that wait for it.
    #[serde(skip)]
    pub(super) wanted_by: BTreeSet<QueuePosition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub folder: String,
    pub digest: String,
    pub outcome: Outcome,
    /// The job that it was computed for. Any other reuses it.
    pub job: JobId,
    /// The worker that wrote it. Format 1 of the job store does not say.
    #[serde(default)]
    pub worker: String,
    pub ranks: usize,
    pub restarts: u32,
    pub loss: Option<f64>,
    /// The steps that a stage would have taken without `stop_after`. Format 1 does not say.
    #[serde(default)]
    pub planned_steps: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub step: u64,
    pub folder: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub step: u64,
    pub total_steps: u64,
    pub loss: Option<f64>,
    pub tokens_per_second: Option<f64>,
    pub seconds_left: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    /// Holds its output and its checkpoints. No other attempt writes here.
    pub folder: String,
    /// The job that led the task at the launch.
    pub job: JobId,
    pub keep_checkpoints: usize,
    pub ranks: Vec<Rank>,
    /// Rank 0's digest and outcome.
    pub result: Option<(String, Outcome)>,
    pub failure: Option<Failure>,
    /// Why its ranks have been told to stop.
    pub interruption: Option<Interruption>,
    /// When to kill the ranks that have outlived a failure, if that is still to do.
    pub kill_at_ms: Option<u64>,
    /// When to stop waiting for its ranks, after a failure or an interruption.
    pub deadline_ms: Option<u64>,
    pub pace: Pace,
    #[serde(skip)]
    pub throughput: Throughput,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rank {
    #[serde(rename = "seat")]
    pub placement: Placement,
    pub contact: Option<String>,
    pub stalled: bool,
    pub ended: bool,
    /// After a restart, its worker repeats this.
    #[serde(skip)]
    pub transport: String,
    #[serde(skip)]
    pub recent: Recent,
}

/// One device of one worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub worker: String,
    pub device: usize,
    /// Users see it as "WORKER/cuda:0".
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// The number of a [`Cause`].
    pub cause: i32,
    /// The worker that may be at fault.
    pub suspect: Option<String>,
    pub damaged_inputs: BTreeSet<String>,
}

impl Key {
    /// The task that a folder of the artifacts belongs to.
    pub fn of_folder(folder: &str) -> Option<Self> {
        let mut parts = folder.split('/');
        parts.next().filter(|&first| first == TASKS_FOLDER)?;
        parts.next().map(|key| Self(key.into()))
    }
}

impl Failure {
    pub fn cause(&self) -> Cause {
        Cause::try_from(self.cause).unwrap_or_default()
    }

    pub fn is_permanent(&self) -> bool {
        matches!(self.cause(), Cause::Permanent | Cause::BadInput)
    }

    /// When ranks fail for different causes, the one with the highest precedence explains them all.
    pub fn precedence(&self) -> u8 {
        match self.cause() {
            Cause::LostPeer => 0,
            Cause::Transient => 1,
            Cause::Crash => 2,
            Cause::StorageDown => 3,
            Cause::NoAccess => 4,
            Cause::UnknownTask => 5,
            Cause::Permanent => 6,
            Cause::BadInput => 7,
        }
    }
}

impl Rank {
    pub fn new(placement: Placement) -> Self {
        let (transport, recent) = Default::default();
        Self { placement, contact: None, stalled: false, ended: false, transport, recent }
    }

    /// Every rank's contact, once all have sent one.
    pub fn contacts(ranks: &[Self]) -> Option<Vec<String>> {
        ranks.iter().map(|rank| rank.contact.clone()).collect()
    }

    /// The workers on which some of these still run.
    pub fn busy_workers(ranks: &[Self]) -> BTreeSet<String> {
        ranks.iter().filter(|rank| !rank.ended).map(|rank| rank.placement.worker.clone()).collect()
    }
}

impl Attempt {
    pub fn output_folder(&self) -> String {
        output_folder(&self.folder)
    }

    pub fn checkpoints_folder(&self) -> String {
        format!("{}/checkpoints", self.folder)
    }

    /// How many ranks each of its workers has, in rank order.
    pub fn ranks_by_worker(&self) -> Vec<usize> {
        let groups = self.ranks.chunk_by(|a, b| a.placement.worker == b.placement.worker);
        groups.map(<[Rank]>::len).collect()
    }

    pub fn device_names(&self) -> Vec<String> {
        self.ranks.iter().map(|rank| rank.placement.name.clone()).collect()
    }
}

impl Task {
    /// Stands for a file that a user has uploaded, so that `gc` treats it as any other result.
    pub fn of_upload(folder: String) -> Self {
        Self { output: Some(Output { folder, ..Output::default() }), ..Self::default() }
    }

    pub fn output_folder(&self) -> Option<&str> {
        Some(&self.output.as_ref()?.folder)
    }

    /// Its output and its checkpoints, and all that its current attempt writes.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        let checkpoints = self.checkpoints.iter().map(|checkpoint| &checkpoint.folder);
        let output = self.output.iter().map(|output| &output.folder);
        let attempt = self.attempt.iter().map(|attempt| &attempt.folder);
        checkpoints.chain(output).chain(attempt).map(String::as_str)
    }

    /// The folders of its attempts since it last had an output.
    pub fn past_attempts(&self) -> impl Iterator<Item = &str> {
        self.scratch.iter().map(String::as_str)
    }

    /// The highest job that needs it, whose priority and resources it takes.
    pub(super) fn lead(&self) -> QueuePosition {
        *self.wanted_by.first().expect("a task that no job needs is unloaded")
    }

    /// The job that it is computed for. Any other reuses it.
    pub(super) fn owner(&self, attempt: &Attempt) -> JobId {
        let stayed = self.wanted_by.iter().any(|position| position.job == attempt.job);
        if stayed { attempt.job } else { self.lead().job }
    }

    /// Why its last attempt did not finish.
    pub(super) fn restart_reason(&self) -> String {
        match &self.interruption {
            Some(interruption) => interruption.to_string(),
            None if self.last_failure.is_empty() => "it was taken up again".into(),
            None => self.last_failure.clone(),
        }
    }

    /// Clears its failures, so that a later job does not pay for an earlier one's.
    pub(super) fn reset_failures(&mut self) {
        (self.failures, self.storage_failures, self.restarts, self.retry_at_ms) = (0, 0, 0, 0);
        self.last_failure.clear();
        self.interruption = None;
    }

    pub(super) fn current(&mut self) -> &mut Attempt {
        self.attempt.as_mut().expect("a running task has an attempt")
    }
}
