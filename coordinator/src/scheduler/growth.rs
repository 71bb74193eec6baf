//! Restarting a running stage on more devices, when that pays.

use std::collections::BTreeMap;

use mmt_spec::DeviceKind;
use serde::{Deserialize, Serialize};

use super::stop::Interruption;
use super::task::Progress;
use super::{AttemptId, Key, Scheduler};

/// Devices must have been free for this long, and not just between two tasks.
pub const ROOM_MS: u64 = 2_000;
/// An attempt trains for this many times as long as it took to start, before it grows.
const TURNS_PER_START: u64 = 4;
/// Growing must save this many times what a start costs.
const PAYBACK: f64 = 2.0;
/// Whatever took longer to start was held up by something that need not happen again.
const MAX_START_MS: u64 = 60_000;
const LOOK_INTERVAL_MS: u64 = 500;

/// How long an attempt took to start, and how fast it has gone since.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pace {
    pub launched_ms: u64,
    resumed_step: u64,
    /// The time and the number of the first step that it was seen to take.
    first: Option<(u64, u64)>,
}

impl Pace {
    pub fn new(launched_ms: u64, resumed_step: u64) -> Self {
        Self { launched_ms, resumed_step, first: None }
    }

    pub fn note(&mut self, now_ms: u64, step: u64) {
        if step > self.resumed_step {
            self.first.get_or_insert((now_ms, step));
        }
    }

    pub fn seconds_left(&self, now_ms: u64, step: u64, total_steps: u64) -> Option<u64> {
        let (first_ms, first_step) = self.first.filter(|&(_, first_step)| first_step < step)?;
        let step_ms = now_ms.saturating_sub(first_ms) as f64 / (step - first_step) as f64;
        Some((total_steps.checked_sub(step)? as f64 * step_ms / 1000.0).ceil() as u64)
    }

    /// Whether it has run for long enough, and whether saving `share` of its remaining time
    /// would pay for a restart.
    pub fn judge(&self, now_ms: u64, progress: &Progress, share: f64) -> (bool, bool) {
        let Some((first_ms, first_step)) = self.first else { return (false, true) };
        let start_ms = first_ms.saturating_sub(self.launched_ms).min(MAX_START_MS);
        let run_ms = now_ms.saturating_sub(first_ms);
        let steps_done = progress.step.saturating_sub(first_step).max(1);
        let steps_left = progress.total_steps.saturating_sub(progress.step);
        let saved_ms = share * run_ms as f64 * steps_left as f64 / steps_done as f64;
        let has_run_enough = run_ms >= TURNS_PER_START * start_ms;
        (has_run_enough, !has_run_enough || saved_ms > PAYBACK * start_ms as f64)
    }
}

impl Scheduler {
    /// `room_since_ms` is as the pass before left it.
    pub(super) fn try_grow(
        &mut self,
        key: &Key,
        kind: DeviceKind,
        room_since_ms: &BTreeMap<AttemptId, u64>,
    ) {
        let task = &self.saved.tasks[key];
        let (shards, ranks) = (self.shards(task), self.demand(task).ranks);
        let attempt = task.attempt.as_ref().expect("a narrow stage runs");
        // A step takes as long as the rank with the most shards.
        let load = |width| shards.div_ceil(width) as f64;
        let (id, width) = (attempt.id, attempt.ranks.len());
        let widest = (width + self.pool.counts(kind).free).min(*ranks.end());
        let is_better =
            |wider| wider > width && load(wider) < load(width) && ranks.contains(&wider);
        if !is_better(widest) {
            return;
        }
        let widest = self.allowance(task, kind).map_or(widest, |more| widest.min(width + more));
        if !is_better(widest) {
            return;
        }
        // Its pace changes with no event that calls for a pass.
        self.timers_ms.insert((self.now_ms + 1).next_multiple_of(LOOK_INTERVAL_MS));
        let wider = self.useful_width(task, kind, widest);
        if !is_better(wider) {
            return;
        }
        let share = 1.0 - load(wider) / load(width);
        let (has_run_enough, pays) = attempt.pace.judge(self.now_ms, &task.progress, share);
        if !pays && attempt.deadline_ms.is_none() {
            return;
        }
        self.pool.withhold(kind, wider - width);
        let since_ms = room_since_ms.get(&id).copied().unwrap_or(self.now_ms);
        self.room_since_ms.insert(id, since_ms);
        if has_run_enough && self.now_ms >= since_ms + ROOM_MS {
            self.resize(key, (wider < widest).then_some(wider), Interruption::Grow);
        }
    }
}
