//! Which workers take work: not those that are leaving, drained, or set aside for failing.

use mmt_proto::WorkerState;

use super::stop::Interruption;
use super::task::{Attempt, Rank};
use super::workers::Worker;
use super::{AttemptId, JobId, Key, Scheduler};

/// A worker is set aside after this many failed attempts in a row.
pub const MAX_STRIKES: u32 = 3;
pub const ASIDE_MS: u64 = 600_000;

/// A worker's failures since it last helped to write a checkpoint or an output.
#[derive(Default)]
pub struct Strikes {
    count: u32,
    last_job: JobId,
    /// Attempts up to this one were under way at the last strike, and fail for the same reason.
    counted: AttemptId,
    aside_until_ms: u64,
}

impl Scheduler {
    pub(super) fn standing(&self, name: &str, worker: &Worker) -> WorkerState {
        if worker.is_leaving {
            WorkerState::Leaving
        } else if self.saved.drained.contains(name) {
            let is_busy = worker.slots.iter().any(|slot| slot.holder.is_some());
            if is_busy { WorkerState::Draining } else { WorkerState::Drained }
        } else if self.strikes.get(name).is_some_and(|s| self.now_ms < s.aside_until_ms) {
            WorkerState::SetAside
        } else {
            WorkerState::Serving
        }
    }

    pub(super) fn serves(&self, name: &str) -> bool {
        self.workers.get(name).is_some_and(|w| self.standing(name, w) == WorkerState::Serving)
    }

    pub fn has_leaving_worker(&self) -> bool {
        self.workers.values().any(|worker| worker.is_leaving)
    }

    pub(super) fn dismiss(&mut self, name: &str) {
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
        self.strikes.remove(name);
    }

    fn tasks_on(&self, name: &str) -> Vec<Key> {
        let is_there = |attempt: &Attempt| attempt.ranks.iter().any(|r| r.seat.worker == name);
        let runs_there = |key: &&Key| self.saved.tasks[*key].attempt.as_ref().is_some_and(is_there);
        self.running.values().filter(runs_there).cloned().collect()
    }

    pub(super) fn strike(&mut self, name: &str, key: &Key, attempt: &Attempt) {
        let strikes = self.strikes.entry(name.into()).or_default();
        if attempt.id <= strikes.counted {
            return;
        }
        strikes.count += 1;
        (strikes.last_job, strikes.counted) = (attempt.job, self.saved.last_attempt);
        let count = strikes.count;
        if count < MAX_STRIKES || !self.has_stand_in(name, key) {
            return;
        }
        self.strikes.entry(name.into()).or_default().aside_until_ms = self.after(ASIDE_MS);
        self.log_task(key, &format!("worker {name} is set aside, after {count} failures in a row"));
    }

    /// Whether the task could run without this worker.
    fn has_stand_in(&self, name: &str, key: &Key) -> bool {
        let demand = self.demand(&self.saved.tasks[key]);
        let others = self.workers.iter().filter(|&(other, _)| other != name && self.serves(other));
        let slots = others.flat_map(|(_, worker)| &worker.slots);
        let suitable = slots.filter(|slot| demand.kind.is_none_or(|kind| kind == slot.kind));
        suitable.count() >= *demand.ranks.start()
    }

    pub(super) fn clear_strikes(&mut self, ranks: &[Rank]) {
        for rank in ranks {
            self.strikes.remove(&rank.seat.worker);
        }
    }

    /// A job that fails wherever it runs says little about the workers that it got set aside.
    pub(super) fn acquit_workers(&mut self, job: JobId) {
        for strikes in self.strikes.values_mut().filter(|strikes| strikes.last_job == job) {
            strikes.aside_until_ms = 0;
        }
    }
}
