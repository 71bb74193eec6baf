//! A computation that jobs share, and its attempts.

use std::collections::BTreeSet;

use mmt_proto::Cause;
use mmt_spec::{Outcome, Validation};
use serde::{Deserialize, Serialize};

use super::JobId;

/// Names a task by what it computes: see [`mmt_spec::Task::key`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(pub String);

/// Counts launches over all tasks, from 1. No number is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AttemptId(pub u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    pub(super) output: Option<Output>,
    pub(super) attempt: Option<Attempt>,
    /// Newest first.
    pub(super) checkpoints: Vec<Checkpoint>,
    /// The folders of attempts that gave no output. Checkpoints lie in them.
    pub(super) scratch: Vec<String>,
    pub(super) restarts: u32,
    /// Failed attempts since the last progress.
    pub(super) failures: u32,
    pub(super) last_failure: String,
    pub(super) retry_at_ms: u64,
    /// This and `validation` are saved only along with other changes.
    pub(super) progress: Progress,
    pub(super) validation: Option<Validation>,
    /// The nodes of live jobs that wait for it.
    #[serde(skip)]
    pub(super) wanted_by: BTreeSet<(JobId, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub folder: String,
    pub digest: String,
    pub outcome: Outcome,
    /// The job that it was computed for. Any other reuses it.
    pub job: JobId,
    pub ranks: usize,
    pub restarts: u32,
    pub loss: Option<f64>,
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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    /// Holds its output and its checkpoints. No other attempt writes here.
    pub folder: String,
    pub keep_checkpoints: usize,
    pub ranks: Vec<Rank>,
    /// Rank 0's digest and outcome.
    pub result: Option<(String, Outcome)>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rank {
    pub seat: Seat,
    pub contact: Option<String>,
    pub ended: bool,
}

/// One device of one worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub worker: String,
    pub device: usize,
    /// As "WORKER/cuda:0".
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// A [`Cause`].
    pub cause: i32,
    pub damaged_inputs: BTreeSet<String>,
    /// When to stop waiting for the other ranks' accounts.
    pub deadline_ms: u64,
}

impl Failure {
    pub fn is_permanent(&self) -> bool {
        self.cause == Cause::Permanent as i32
    }
}

impl Attempt {
    pub fn output_folder(&self) -> String {
        format!("{}/output", self.folder)
    }

    pub fn checkpoints_folder(&self) -> String {
        format!("{}/checkpoints", self.folder)
    }

    /// The workers on which its ranks still run.
    pub fn busy_workers(&self) -> BTreeSet<String> {
        self.ranks.iter().filter(|rank| !rank.ended).map(|rank| rank.seat.worker.clone()).collect()
    }

    pub fn device_names(&self) -> Vec<String> {
        self.ranks.iter().map(|rank| rank.seat.name.clone()).collect()
    }
}

impl Task {
    /// The oldest job that needs it, which is the one that it is computed for.
    pub(super) fn owner(&self) -> Option<(JobId, usize)> {
        self.wanted_by.first().copied()
    }

    /// Clears its failures, so that a later job does not pay for an earlier one's.
    pub(super) fn forgive(&mut self) {
        (self.failures, self.restarts, self.retry_at_ms) = (0, 0, 0);
        self.last_failure.clear();
    }

    pub(super) fn current(&mut self) -> &mut Attempt {
        self.attempt.as_mut().expect("a running task has an attempt")
    }
}
