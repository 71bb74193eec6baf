//! Which workers take work: not those that are leaving, drained, or set aside.

use mmt_proto::WorkerState;

use super::stop::Interruption;
use super::task::{Attempt, Rank};
use super::workers::Worker;
use super::{AttemptId, JobId, Key, Scheduler, printable};

/// A worker is set aside after this many failed attempts in a row.
pub const MAX_WORKER_FAILURES: u32 = 3;
pub const ASIDE_MS: u64 = 600_000;

/// A worker's failures since it last helped to write a checkpoint or an output.
#[derive(Default)]
pub struct FailureStreak {
    count: u32,
    last_job: JobId,
    /// Attempts up to this one were under way at the last strike, and fail for the same reason.
    counted: AttemptId,
    aside_until_ms: u64,
}

/// A worker that is set aside at its first failure, as that showed what it cannot do.
pub struct SetAside {
    until_ms: u64,
    reason: String,
    /// The task that it does not understand, if that is the reason.
    task: Option<Key>,
}

impl Scheduler {
    pub(super) fn worker_state(&self, name: &str, worker: &Worker) -> WorkerState {
        if worker.is_leaving {
            WorkerState::Leaving
        } else if self.saved.drained.contains(name) {
            let is_busy = worker.slots.iter().any(|slot| slot.holder.is_some());
            if is_busy { WorkerState::Draining } else { WorkerState::Drained }
        } else if self.why_set_aside(name, worker).is_some() {
            WorkerState::SetAside
        } else {
            WorkerState::Serving
        }
    }

    pub(super) fn why_set_aside<'a>(&'a self, name: &str, worker: &'a Worker) -> Option<&'a str> {
        let unfit = self.unfit.get(name).filter(|aside| self.now_ms < aside.until_ms);
        let streak = self.streaks.get(name).filter(|streak| self.now_ms < streak.aside_until_ms);
        (worker.unavailable.as_deref())
            .or(unfit.map(|aside| aside.reason.as_str()))
            .or(streak.map(|_| "its ranks keep failing"))
    }

    /// Gives a sentence that says so.
    pub(super) fn set_aside(&mut self, name: &str, reason: &str, task: Option<Key>) -> String {
        let until_ms = self.after(ASIDE_MS);
        self.unfit.insert(name.into(), SetAside { until_ms, reason: reason.into(), task });
        describe_set_aside(name, reason)
    }

    /// A worker that can see the artifacts again need not wait out its time aside.
    pub(super) fn set_unavailable(&mut self, name: &str, reason: &str) {
        let Some(worker) = self.workers.get_mut(name) else { return };
        if !reason.is_empty() {
            worker.unavailable = Some(printable(reason));
        } else if worker.unavailable.take().is_some() {
            self.unfit.remove(name);
        }
    }

    pub(super) fn serves(&self, name: &str) -> bool {
        self.workers.get(name).is_some_and(|w| self.worker_state(name, w) == WorkerState::Serving)
    }

    pub fn has_leaving_worker(&self) -> bool {
        self.workers.values().any(|worker| worker.is_leaving)
    }

    pub(super) fn begin_leaving(&mut self, name: &str) {
        let Some(worker) = self.workers.get_mut(name) else { return };
        worker.is_leaving = true;
        for key in self.tasks_on(name) {
            self.stop(&key, Interruption::Leave(name.into()));
        }
    }

    /// Only stages move. Any other task has no checkpoint, and is left to finish.
    pub(super) fn drain(&mut self, name: String) {
        for key in self.tasks_on(&name) {
            if self.demand(&self.saved.tasks[&key]).is_stage {
                self.stop(&key, Interruption::Drain(name.clone()));
            }
        }
        self.decisions.save_cluster |= self.saved.drained.insert(name);
    }

    pub(super) fn reinstate(&mut self, name: &str) {
        self.decisions.save_cluster |= self.saved.drained.remove(name);
        self.streaks.remove(name);
        self.unfit.remove(name);
    }

    fn tasks_on(&self, name: &str) -> Vec<Key> {
        let is_there = |attempt: &Attempt| attempt.ranks.iter().any(|r| r.placement.worker == name);
        let runs_there = |key: &&Key| self.saved.tasks[*key].attempt.as_ref().is_some_and(is_there);
        self.running.values().filter(runs_there).cloned().collect()
    }

    pub(super) fn count_worker_failure(&mut self, name: &str, key: &Key, attempt: &Attempt) {
        let streaks = self.streaks.entry(name.into()).or_default();
        if attempt.id <= streaks.counted {
            return;
        }
        streaks.count += 1;
        (streaks.last_job, streaks.counted) = (attempt.job, self.saved.last_attempt);
        let count = streaks.count;
        if count < MAX_WORKER_FAILURES || !self.can_run_without(name, key) {
            return;
        }
        self.streaks.entry(name.into()).or_default().aside_until_ms = self.after(ASIDE_MS);
        self.log_task(key, &format!("worker {name} is set aside, after {count} failures in a row"));
    }

    /// Whether the task could run without this worker.
    pub(super) fn can_run_without(&self, name: &str, key: &Key) -> bool {
        let demand = self.demand(&self.saved.tasks[key]);
        let others = self.workers.iter().filter(|&(other, _)| other != name && self.serves(other));
        let slots = others.flat_map(|(_, worker)| &worker.slots);
        let suitable = slots.filter(|slot| demand.kind.is_none_or(|kind| kind == slot.kind));
        suitable.count() >= *demand.ranks.start()
    }

    pub(super) fn end_failure_streaks(&mut self, ranks: &[Rank]) {
        for rank in ranks {
            self.streaks.remove(&rank.placement.worker);
        }
    }

    /// A job that fails wherever it runs says little about the workers that it got set aside.
    pub(super) fn reinstate_workers_after(&mut self, job: JobId, task: &Key) {
        self.unfit.retain(|_, aside| aside.task.as_ref() != Some(task));
        for streaks in self.streaks.values_mut().filter(|streaks| streaks.last_job == job) {
            streaks.aside_until_ms = 0;
        }
    }
}

pub fn describe_set_aside(name: &str, reason: &str) -> String {
    format!("worker {name} is set aside: {reason}")
}
