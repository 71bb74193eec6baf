//! What goes into the scheduler, and what comes out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use mmt_proto::{Device, Hello, JobStatus, JobSummary, LogLine, RankReport, coordinator_message};

use super::{AttemptId, Job, JobId, Key, Task};
use crate::curve::Mark;

pub enum Event {
    /// A new job, under the number after [`Saved::last_job`].
    Submit(Box<Job>),
    Cancel(JobId),
    /// A job that failed or was cancelled, out of the store.
    Resume {
        id: JobId,
        job: Box<Job>,
        priority: Option<i32>,
    },
    /// The name must not be attached already.
    Attach(Hello),
    Leaving {
        worker: String,
    },
    Detach {
        worker: String,
    },
    Drain {
        worker: String,
    },
    /// Puts a worker that was drained or set aside back to work.
    Reinstate {
        worker: String,
    },
    Usage {
        worker: String,
        devices: Vec<Device>,
    },
    Report {
        worker: String,
        report: RankReport,
    },
    /// An output no longer matches its manifest.
    Damaged {
        folder: String,
    },
    /// Due at [`super::Scheduler::wake_at_ms`].
    Tick,
}

/// What an event calls for. Save first, and only then send and remove.
#[derive(Default)]
pub struct Decisions {
    pub save_jobs: BTreeSet<JobId>,
    pub save_tasks: BTreeSet<Key>,
    /// Whether the counters or the drained workers have changed.
    pub save_cluster: bool,
    /// These jobs and tasks have left the scheduler, and are to be saved too.
    pub ended: Vec<Ended>,
    pub shelved: Vec<(Key, Task)>,
    pub log: Vec<(JobId, LogLine)>,
    /// For the stages' curves.
    pub marks: Vec<(Key, Mark)>,
    /// Each with its worker's name.
    pub send: Vec<(String, coordinator_message::Body)>,
    /// Artifact folders that nothing needs any more.
    pub remove: Vec<String>,
}

/// A job, and how it looked at its end.
pub struct Ended {
    pub id: JobId,
    pub job: Job,
    pub summary: JobSummary,
    pub status: JobStatus,
}

/// The part of the state that outlives the coordinator.
#[derive(Default)]
pub struct Saved {
    /// Keeps apart the attempts of two state folders that share their artifacts.
    pub cluster: String,
    pub jobs: BTreeMap<JobId, Job>,
    pub tasks: BTreeMap<Key, Task>,
    pub drained: BTreeSet<String>,
    pub last_job: JobId,
    pub last_attempt: AttemptId,
}

/// Where the shelved tasks are.
pub trait Archive {
    fn task(&self, key: &Key) -> Result<Option<Task>>;
}
