//! The scheduler, a state machine: an [`Event`] and the time go in, [`Decisions`] come out.
//!
//! A job is a list of nodes, one for each task of its plan. Once a node's parents are done it has
//! a key, and every node with that key, in any job, is served by the same [`Task`]. An attempt is
//! one launch of a task. Only a task's current attempt is listened to.
//!
//! It holds only the live jobs and the tasks that they wait for, and an event visits only the jobs
//! that it concerns.

mod advance;
mod attempts;
mod availability;
mod dispatch;
mod events;
mod failures;
mod fairness;
mod growth;
mod job;
mod launch;
mod lifecycle;
mod pool;
mod probes;
mod queue;
mod ranks;
mod readers;
mod report;
mod retraining;
mod spread;
mod status;
mod stop;
mod sweep;
mod task;
mod timing;
mod wait;
mod workers;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use mmt_proto::LogLine;
use mmt_spec::DeviceKind;
use rand::rngs::StdRng;

use availability::{FailureStreak, SetAside};
pub use events::{Archive, Decisions, Ended, Event, Saved};
pub use job::{Job, JobId, Labels, Record, StandIn};
use pool::Pool;
use probes::Probe;
pub use probes::{ProbeOrder, ProbeRefusal};
use queue::Queue;
pub use readers::{Reader, Trail, Use};
pub use status::{Running, directions};
pub use task::{AttemptId, Key, Task, attempt_name, output_folder};
use workers::Worker;

pub struct Scheduler {
    saved: Saved,
    /// The jobs that may be able to move on.
    jobs_to_advance: BTreeSet<JobId>,
    /// The jobs that wait to learn their kind of device, by the kind that they require.
    awaiting_device: BTreeMap<Option<DeviceKind>, BTreeSet<JobId>>,
    /// The tasks whose place in the queue may have changed.
    changed_tasks: BTreeSet<Key>,
    queue: Queue,
    /// Each task's current attempt.
    running: BTreeMap<AttemptId, Key>,
    /// The current attempts that have begun to end.
    ending: BTreeSet<AttemptId>,
    /// The time since which each stage that could grow has had free devices to grow on.
    room_since_ms: BTreeMap<AttemptId, u64>,
    probes: BTreeMap<AttemptId, Probe>,
    workers: BTreeMap<String, Worker>,
    /// When each worker that has not come back was lost.
    lost: BTreeMap<String, u64>,
    /// Each person's latest attempt.
    last_served: BTreeMap<String, AttemptId>,
    streaks: BTreeMap<String, FailureStreak>,
    /// The workers that are or were set aside for what they cannot do.
    unfit: BTreeMap<String, SetAside>,
    /// Why no job can move on, while the job store cannot be written.
    pub pause: Option<String>,
    /// The devices as the last pass over the queue left them, which is what explains a wait.
    pool: Pool,
    /// Workers tend to start together. Until then, more are expected.
    gathering_until_ms: u64,
    /// After a restart, the workers of running attempts have until this time to come back.
    reattach_until_ms: Option<u64>,
    /// The times at which some wait ends.
    timers_ms: BTreeSet<u64>,
    /// Draws the attempts' secrets.
    random: StdRng,
    now_ms: u64,
    decisions: Decisions,
}

impl Scheduler {
    /// Attempts that were running go on, if their workers attach within `patience_ms`.
    pub fn new(saved: Saved, patience_ms: u64, random: StdRng, now_ms: u64) -> Self {
        let mut scheduler = Self {
            jobs_to_advance: saved.jobs.keys().copied().collect(),
            saved,
            awaiting_device: BTreeMap::new(),
            changed_tasks: BTreeSet::new(),
            queue: Queue::default(),
            running: BTreeMap::new(),
            ending: BTreeSet::new(),
            room_since_ms: BTreeMap::new(),
            probes: BTreeMap::new(),
            workers: BTreeMap::new(),
            lost: BTreeMap::new(),
            last_served: BTreeMap::new(),
            streaks: BTreeMap::new(),
            unfit: BTreeMap::new(),
            pause: None,
            pool: Pool::default(),
            gathering_until_ms: 0,
            reattach_until_ms: Some(now_ms + patience_ms),
            timers_ms: BTreeSet::from([now_ms, now_ms + patience_ms]),
            random,
            now_ms,
            decisions: Decisions::default(),
        };
        scheduler.index_tasks();
        scheduler
    }

    /// Rebuilds what follows from the saved state.
    fn index_tasks(&mut self) {
        for (&id, job) in &self.saved.jobs {
            for (node, key) in job.record.wanted() {
                let task = self.saved.tasks.entry(key.clone()).or_default();
                task.wanted_by.insert(job.position(id, node));
            }
        }
        for (key, task) in &self.saved.tasks {
            self.changed_tasks.insert(key.clone());
            self.timers_ms.insert(task.retry_at_ms.max(self.now_ms));
            let Some(attempt) = &task.attempt else { continue };
            self.running.insert(attempt.id, key.clone());
            self.timers_ms.extend(attempt.deadline_ms.into_iter().chain(attempt.kill_at_ms));
            if attempt.deadline_ms.is_some() {
                self.ending.insert(attempt.id);
            }
        }
    }

    /// Fails only if `archive` does, and is then of no more use.
    pub fn handle(
        &mut self,
        event: Event,
        now_ms: u64,
        archive: &impl Archive,
    ) -> Result<Decisions> {
        self.now_ms = now_ms;
        // The frequent events free nothing and finish nothing, so they skip the queue's pass.
        let routine = match &event {
            Event::Report { report, .. } => !report.is_last(),
            other => matches!(other, Event::Usage { .. }),
        };
        match event {
            Event::Submit(job) => self.submit(*job),
            Event::Cancel(id) => self.cancel(id),
            Event::Label(id, labels) => self.edit_job(id).record.labels = labels,
            Event::Resume { id, job, priority } => self.resume(id, *job, priority),
            Event::Attach(hello) => self.attach(hello),
            Event::Leaving { worker } => self.begin_leaving(&worker),
            Event::Detach { worker } => self.detach(&worker),
            Event::Unavailable { worker, reason } => self.set_unavailable(&worker, &reason),
            Event::Drain { worker } => self.drain(worker),
            Event::Reinstate { worker } => self.reinstate(&worker),
            Event::Usage { worker, devices } => self.record_usage(&worker, devices),
            Event::Report { worker, report } => self.receive(&worker, report),
            Event::Damaged { folder } => self.forget_output(&folder, archive)?,
            Event::Probe(order) => self.start_probe(order),
            Event::Tick => {}
        }
        if !routine {
            self.timers_ms = self.timers_ms.split_off(&(now_ms + 1));
            self.conclude_probes();
            self.give_up_on_absent_workers();
            self.conclude_attempts(archive)?;
            self.advance_jobs(archive)?;
            self.dispatch();
        }
        Ok(std::mem::take(&mut self.decisions))
    }

    pub fn wake_at_ms(&self) -> Option<u64> {
        self.timers_ms.first().copied()
    }

    pub fn saved(&self) -> &Saved {
        &self.saved
    }

    pub fn is_attached(&self, worker: &str) -> bool {
        self.workers.contains_key(worker)
    }

    /// Sets a timer, and gives its time.
    fn after(&mut self, delay_ms: u64) -> u64 {
        self.timers_ms.insert(self.now_ms + delay_ms);
        self.now_ms + delay_ms
    }

    /// A live job, for a change that must reach the disk.
    fn edit_job(&mut self, id: JobId) -> &mut Job {
        self.decisions.save_jobs.insert(id);
        self.saved.jobs.get_mut(&id).expect("the job is live")
    }

    fn task_mut(&mut self, key: &Key) -> &mut Task {
        self.saved.tasks.get_mut(key).expect("a task is unloaded only once no job needs it")
    }

    /// A task, for a change that must reach the disk.
    fn edit_task(&mut self, key: &Key) -> &mut Task {
        self.decisions.save_tasks.insert(key.clone());
        self.changed_tasks.insert(key.clone());
        self.task_mut(key)
    }

    /// Loads a task from the store, or makes it. It is unloaded unless a job comes to need it.
    fn load_task(&mut self, key: &Key, archive: &impl Archive) -> Result<&mut Task> {
        if !self.saved.tasks.contains_key(key) {
            self.saved.tasks.insert(key.clone(), archive.task(key)?.unwrap_or_default());
        }
        self.changed_tasks.insert(key.clone());
        Ok(self.task_mut(key))
    }

    /// Writes to a job's log, about one of its nodes or about the whole.
    fn log(&mut self, id: JobId, node: Option<usize>, text: &str) {
        let task = node.map(|node| self.saved.jobs[&id].name_of(node).to_owned());
        let (task, text) = (task.unwrap_or_default(), printable(text));
        self.decisions.log.push((id, LogLine { unix_ms: self.now_ms, task, text, place: 0 }));
    }

    /// Writes to the log of every job that needs the task.
    fn log_task(&mut self, key: &Key, text: &str) {
        for position in self.saved.tasks[key].wanted_by.clone() {
            self.log(position.job, Some(position.node), text);
        }
    }
}

/// A rank may quote the user's data, which must not drive anyone's terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

#[cfg(test)]
pub mod tests;
