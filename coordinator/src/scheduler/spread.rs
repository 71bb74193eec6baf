//! Keeping a stage on several workers only while that is faster than on fewer.
//!
//! Between workers the gradients cross a network, which may cost more than the further devices
//! give. Only a measurement tells, so a stage remembers its speed on each number of workers.

use std::collections::BTreeMap;

use mmt_spec::{DeviceKind, StepMetrics};
use serde::{Deserialize, Serialize};

use super::stop::Interruption;
use super::task::Attempt;
use super::{Key, Scheduler, Task, timing};

/// More workers must be this many times as fast for a stage to stay on them.
const GAIN_TO_STAY: f64 = 1.05;
/// To return to them takes more, so that noise cannot send a stage back and forth.
const GAIN_TO_RETURN: f64 = 1.1;
/// Networks get mended, so after this long a stage tries more workers again.
pub const RETRY_MS: u64 = 3_600_000;
const WINDOW_SECONDS: f64 = 10.0;
const WINDOW_STEPS: u64 = 5;
/// The first window may be slowed by the start.
const MIN_WINDOWS: u32 = 2;

/// An attempt's speed. Its best window counts, since a passing hitch says nothing of its workers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Throughput {
    steps: u64,
    tokens: f64,
    seconds: f64,
    windows: u32,
    best: f64,
}

impl Throughput {
    pub fn note(&mut self, step: &StepMetrics) {
        self.steps += 1;
        self.tokens += step.target_tokens as f64;
        self.seconds += step.seconds;
        if self.seconds >= WINDOW_SECONDS && self.steps >= WINDOW_STEPS {
            let best = self.best.max(self.tokens / self.seconds);
            *self = Self { windows: self.windows.saturating_add(1), best, ..Self::default() };
        }
    }

    fn tokens_per_second(&self) -> Option<f64> {
        (self.windows >= MIN_WINDOWS && self.best > 0.0).then_some(self.best)
    }
}

/// What a stage has learnt over its attempts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spread {
    /// The latest speed on each number of workers.
    speeds: BTreeMap<usize, Speed>,
    /// The next attempt starts on no more devices than this.
    pub max_ranks: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Speed {
    ranks: usize,
    tokens_per_second: f64,
    at_ms: u64,
}

/// Fewer workers that a stage could run on.
struct Narrowing {
    workers: usize,
    /// The share of the time that it is expected to save.
    share: f64,
    reason: String,
}

impl Scheduler {
    /// Moves a stage onto fewer workers, if it was about as fast there, or may well be faster.
    pub(super) fn try_narrow(&mut self, key: &Key) {
        let task = &self.saved.tasks[key];
        let attempt = task.attempt.as_ref().expect("it has just reported");
        let Some(speed) = attempt.throughput.tokens_per_second() else { return };
        let Some(Narrowing { workers, share, reason }) =
            self.way_back(task, attempt, speed).or_else(|| self.untried_narrowing(task, attempt))
        else {
            return;
        };
        if attempt.pace.judge(self.now_ms, &task.progress, share) == (true, true) {
            let ranks = attempt.ranks_by_worker()[..workers].iter().sum();
            self.resize(key, Some(ranks), Interruption::Narrow(reason));
        }
    }

    fn way_back(&self, task: &Task, attempt: &Attempt, speed: f64) -> Option<Narrowing> {
        let (held, needed) = (attempt.ranks_by_worker(), *self.demand(task).ranks.start());
        let is_in_reach = |&(&workers, earlier): &(&usize, &Speed)| {
            held[..workers].iter().sum::<usize>() >= earlier.ranks.max(needed)
        };
        let (&workers, earlier) = (task.spread.speeds.range(..held.len()).filter(is_in_reach))
            .max_by(|(_, a), (_, b)| a.tokens_per_second.total_cmp(&b.tokens_per_second))?;
        let earlier = earlier.tokens_per_second;
        (speed < GAIN_TO_STAY * earlier).then(|| Narrowing {
            workers,
            // Even with no time to save, the devices that it frees are worth something.
            share: (1.0 - speed / earlier).max(GAIN_TO_STAY - 1.0),
            reason: format!(
                "going back to {}, which trained {earlier:.0} tokens a second, against \
                 {speed:.0} on {}",
                count_workers(workers),
                held.len()
            ),
        })
    }

    /// A stage that started wide has no speed to compare with. The fewest workers are worth a try
    /// if, with no waiting at all, they would compute all the shards sooner than a step now takes.
    fn untried_narrowing(&self, task: &Task, attempt: &Attempt) -> Option<Narrowing> {
        let (held, needed) = (attempt.ranks_by_worker(), *self.demand(task).ranks.start());
        let (workers, ranks) = (1..held.len())
            .map(|workers| (workers, held[..workers].iter().sum::<usize>()))
            .find(|&(_, ranks)| ranks >= needed)
            .filter(|(workers, _)| !task.spread.speeds.contains_key(workers))?;
        let shards = self.shards(task);
        let steps = timing::steps(&attempt.ranks, shards)?;
        let per_shard = steps[..ranks].iter().map(|step| step.busy_seconds_per_shard);
        let seconds = per_shard.fold(0.0, f64::max) * shards.div_ceil(ranks) as f64;
        (GAIN_TO_STAY * seconds < steps[0].seconds).then(|| Narrowing {
            workers,
            share: 1.0 - seconds / steps[0].seconds,
            reason: format!(
                "trying {}, since on {} its ranks mostly wait for each other",
                count_workers(workers),
                held.len()
            ),
        })
    }

    /// How many of `widest` devices a stage may grow onto, given what it has measured.
    pub(super) fn useful_width(&self, task: &Task, kind: DeviceKind, widest: usize) -> usize {
        let attempt = task.attempt.as_ref().expect("a stage that grows runs");
        let (workers, own) = (attempt.ranks_by_worker().len(), attempt.throughput);
        let tried = (task.spread.speeds.range(workers + 1..))
            .map(|(_, speed)| speed)
            .filter(|speed| self.now_ms < speed.at_ms + RETRY_MS);
        let gains = |other: &Speed| {
            let own = own.tokens_per_second();
            own.is_some_and(|own| other.tokens_per_second > GAIN_TO_RETURN * own)
        };
        if tried.clone().find(|speed| speed.ranks >= widest).is_none_or(gains) {
            return widest;
        }
        let mut rooms: Vec<_> = (self.workers.iter().filter(|(name, _)| self.serves(name)))
            .map(|(name, worker)| {
                let held = attempt.ranks.iter().filter(|rank| rank.placement.worker == *name);
                held.count() + worker.free_slots(kind).count()
            })
            .collect();
        rooms.sort_unstable();
        let on_as_many_workers: usize = rooms.iter().rev().take(workers).sum();
        let proven = tried.filter(|speed| speed.ranks < widest && gains(speed));
        proven.map(|speed| speed.ranks).fold(on_as_many_workers, usize::max).min(widest)
    }

    /// Notes the attempt's speed, and stops it so that the next has another width.
    pub(super) fn resize(&mut self, key: &Key, max_ranks: Option<usize>, why: Interruption) {
        if self.task_mut(key).current().deadline_ms.is_some() {
            return;
        }
        let at_ms = self.now_ms;
        let task = self.edit_task(key);
        let attempt = task.current();
        let (workers, ranks) = (attempt.ranks_by_worker().len(), attempt.ranks.len());
        if let Some(tokens_per_second) = attempt.throughput.tokens_per_second() {
            task.spread.speeds.insert(workers, Speed { ranks, tokens_per_second, at_ms });
        }
        task.spread.max_ranks = max_ranks;
        self.stop(key, why);
    }

    /// Each of fewer ranks holds more of the optimizer's state, and may lack the memory. A try that
    /// the scheduler chose must not end the job. Says whether the attempt that failed was one.
    pub(super) fn give_up_narrowing(&mut self, key: &Key, attempt: &Attempt) -> bool {
        let (workers, at_ms) = (attempt.ranks_by_worker().len(), self.now_ms);
        let spread = &mut self.edit_task(key).spread;
        let was_a_try = !spread.speeds.contains_key(&workers) && spread.max_ranks.take().is_some();
        if was_a_try {
            let ranks = attempt.ranks.len();
            spread.speeds.insert(workers, Speed { ranks, tokens_per_second: 0.0, at_ms });
        }
        was_a_try
    }

    pub(super) fn shards(&self, task: &Task) -> usize {
        let lead = task.lead();
        self.saved.jobs[&lead.job].plan.tasks()[lead.node].kind.shards()
    }
}

fn count_workers(count: usize) -> String {
    format!("{count} worker{}", if count == 1 { "" } else { "s" })
}
