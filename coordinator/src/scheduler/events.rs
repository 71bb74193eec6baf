//! What goes into the scheduler, and what comes out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use mmt_proto::{
    Device, Hello, JobStatus, JobSummary, LogLine, ProbeReply, RankReport, coordinator_message,
};

use super::{AttemptId, Job, JobId, Key, Labels, ProbeOrder, Task};
use crate::curve::CurveUpdate;

pub enum Event {
    /// A new job, under the number after [`Saved::last_job`].
    Submit(Box<Job>),
    Cancel(JobId),
    /// The job must be live.
    Label(JobId, Labels),
    /// A job that failed or was cancelled goes on, as it was read from the store.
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
    /// The worker says why it can take no work, or with an empty reason that it can again.
    Unavailable {
        worker: String,
        reason: String,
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
    /// The coordinator has found an output gone, or no longer matching its manifest.
    Damaged {
        folder: String,
    },
    /// It comes straight from [`super::Scheduler::order_probe`], and takes the next attempt's number.
    Probe(ProbeOrder),
    /// The time has reached [`super::Scheduler::wake_at_ms`].
    Tick,
}

/// What an event calls for. Save first, and only then send and remove.
#[derive(Default)]
pub struct Decisions {
    /// The jobs that were submitted or resumed.
    pub admitted: BTreeSet<JobId>,
    pub save_jobs: BTreeSet<JobId>,
    pub save_tasks: BTreeSet<Key>,
    /// Whether the counters or the drained workers have changed.
    pub save_cluster: bool,
    /// These jobs and tasks have left the scheduler, and are to be saved too.
    pub ended: Vec<Ended>,
    pub unloaded: Vec<(Key, Task)>,
    pub log: Vec<(JobId, LogLine)>,
    /// The folders of the attempts that start.
    pub launched: Vec<String>,
    pub curve_updates: Vec<(Key, CurveUpdate)>,
    /// The orders to send, each with its worker's name.
    pub send: Vec<(String, coordinator_message::Body)>,
    /// The probes that have ended.
    pub probed: Vec<(AttemptId, ProbeReply)>,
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

/// Holds the tasks that no live job waits for.
pub trait Archive {
    fn task(&self, key: &Key) -> Result<Option<Task>>;
}
