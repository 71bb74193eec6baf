//! The scheduler, a pure state machine: an [`Event`] and the time go in, [`Decisions`] come out.
//!
//! A job is a list of nodes, one for each task of its plan. Once a node's parents are done it has
//! a key, and every node with that key, in any job, is served by the same [`Task`]. An attempt is
//! one launch of a task. Only a task's current attempt is listened to.

mod advance;
mod attempts;
mod job;
mod launch;
mod pool;
mod reports;
mod restore;
mod status;
mod task;
mod wait;
mod workers;

use std::collections::{BTreeMap, BTreeSet};

use mmt_proto::{Device, Hello, LogLine, RankReport, coordinator_message};
use mmt_spec::Plan;
use rand::rngs::StdRng;

pub use job::{Job, JobId};
pub use task::{AttemptId, Key, Task};
use workers::Worker;

pub enum Event {
    /// A second submission under the same key changes nothing.
    Submit {
        plan: Box<Plan>,
        idempotency_key: String,
    },
    Cancel(JobId),
    /// The name must not be attached already.
    Attach(Hello),
    Detach {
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
    /// Due at [`Scheduler::wake_at_ms`].
    Tick,
}

/// What an event calls for. Save first, and only then send and remove.
#[derive(Default)]
pub struct Decisions {
    pub save_jobs: BTreeSet<JobId>,
    pub save_tasks: BTreeSet<Key>,
    pub log: Vec<(JobId, LogLine)>,
    /// Each with its worker's name.
    pub send: Vec<(String, coordinator_message::Body)>,
    /// Artifact folders that nothing needs any more.
    pub remove: Vec<String>,
}

/// The part of the state that outlives the coordinator.
#[derive(Default)]
pub struct Saved {
    pub jobs: BTreeMap<JobId, Job>,
    pub tasks: BTreeMap<Key, Task>,
    pub last_attempt: AttemptId,
}

pub struct Scheduler {
    saved: Saved,
    /// The jobs that have not ended, in the order in which they are served.
    live: BTreeSet<JobId>,
    submissions: BTreeMap<String, JobId>,
    /// Each task's current attempt.
    running: BTreeMap<AttemptId, Key>,
    workers: BTreeMap<String, Worker>,
    /// Workers tend to start together. Until then, more are expected.
    gathering_until_ms: u64,
    /// After a restart, until when the workers of running attempts may come back.
    reattach_until_ms: u64,
    /// The times at which some wait ends.
    timers_ms: BTreeSet<u64>,
    /// For the attempts' secrets.
    random: StdRng,
    now_ms: u64,
    decisions: Decisions,
}

impl Scheduler {
    /// Attempts that were running go on, if their workers attach within `patience_ms`.
    pub fn new(saved: Saved, patience_ms: u64, random: StdRng, now_ms: u64) -> Self {
        let mut scheduler = Self {
            saved,
            live: BTreeSet::new(),
            submissions: BTreeMap::new(),
            running: BTreeMap::new(),
            workers: BTreeMap::new(),
            gathering_until_ms: 0,
            reattach_until_ms: now_ms + patience_ms,
            timers_ms: BTreeSet::from([now_ms, now_ms + patience_ms]),
            random,
            now_ms,
            decisions: Decisions::default(),
        };
        scheduler.index_jobs();
        scheduler.index_attempts();
        scheduler
    }

    pub fn handle(&mut self, event: Event, now_ms: u64) -> Decisions {
        self.now_ms = now_ms;
        // The frequent events free nothing and finish nothing, so they skip the queue's pass.
        let routine = match &event {
            Event::Report { report, .. } => !report.is_last(),
            other => matches!(other, Event::Usage { .. }),
        };
        match event {
            Event::Submit { plan, idempotency_key } => self.submit(*plan, idempotency_key),
            Event::Cancel(job) => self.cancel(job),
            Event::Attach(hello) => self.attach(hello),
            Event::Detach { worker } => self.detach(&worker),
            Event::Usage { worker, devices } => self.record_usage(&worker, devices),
            Event::Report { worker, report } => self.receive(&worker, report),
            Event::Damaged { folder } => self.forget_output(&folder),
            Event::Tick => {}
        }
        if !routine {
            self.timers_ms = self.timers_ms.split_off(&(now_ms + 1));
            self.give_up_on_absent_workers();
            self.conclude_attempts();
            self.advance_jobs();
            self.launch_tasks();
        }
        std::mem::take(&mut self.decisions)
    }

    pub fn wake_at_ms(&self) -> Option<u64> {
        self.timers_ms.first().copied()
    }

    pub fn saved(&self) -> &Saved {
        &self.saved
    }

    /// The job that was submitted under this idempotency key.
    pub fn submission(&self, key: &str) -> Option<JobId> {
        self.submissions.get(key).copied()
    }

    pub fn is_attached(&self, worker: &str) -> bool {
        self.workers.contains_key(worker)
    }

    /// Sets a timer, and gives its time.
    fn after(&mut self, delay_ms: u64) -> u64 {
        self.timers_ms.insert(self.now_ms + delay_ms);
        self.now_ms + delay_ms
    }

    fn job_mut(&mut self, id: JobId) -> &mut Job {
        self.saved.jobs.get_mut(&id).expect("jobs are never removed")
    }

    fn task_mut(&mut self, key: &Key) -> &mut Task {
        self.saved.tasks.get_mut(key).expect("tasks are never removed")
    }

    /// A job, for a change that must reach the disk.
    fn edit_job(&mut self, id: JobId) -> &mut Job {
        self.decisions.save_jobs.insert(id);
        self.job_mut(id)
    }

    /// A task, for a change that must reach the disk.
    fn edit_task(&mut self, key: &Key) -> &mut Task {
        self.decisions.save_tasks.insert(key.clone());
        self.saved.tasks.entry(key.clone()).or_default()
    }

    /// Writes to a job's log, about one of its nodes or about the whole.
    fn log(&mut self, id: JobId, node: Option<usize>, text: &str) {
        let task = node.map(|node| self.saved.jobs[&id].plan.tasks()[node].name.clone());
        let line =
            LogLine { unix_ms: self.now_ms, task: task.unwrap_or_default(), text: printable(text) };
        self.decisions.log.push((id, line));
    }

    /// Writes to the log of every job that needs the task.
    fn log_task(&mut self, key: &Key, text: &str) {
        for (job, node) in self.saved.tasks[key].wanted_by.clone() {
            self.log(job, Some(node), text);
        }
    }
}

/// A rank may quote the user's data, which must not drive anyone's terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

#[cfg(test)]
pub mod tests;
