//! Sharing the devices evenly among the people whose jobs have the same priority.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mmt_spec::DeviceKind;

use super::queue::Lane;
use super::stop::Interruption;
use super::task::Attempt;
use super::{AttemptId, Key, Scheduler, Task};

/// A stage runs for at least this long before it gives up devices to another person.
pub const MIN_TURN_MS: u64 = 30_000;

/// One person's devices, of one kind and at one priority.
#[derive(Clone, Copy, Default)]
struct Share {
    held: usize,
    wanted: usize,
    due: usize,
}

impl Share {
    fn lack(&self) -> usize {
        self.due.saturating_sub(self.held)
    }
}

/// Who is served first: whoever holds the fewest devices, and then has waited the longest.
pub type Standing = (usize, AttemptId);

impl Scheduler {
    pub(super) fn owner_of(&self, task: &Task) -> &String {
        &self.saved.jobs[&task.lead().job].record.owner
    }

    /// It is empty if there is nobody to compete with.
    pub(super) fn standings(&self) -> BTreeMap<String, Standing> {
        if !self.queue.has_several_owners() {
            return BTreeMap::new();
        }
        let served = self.last_served.iter().map(|(owner, &last)| (owner.clone(), (0, last)));
        let mut standings: BTreeMap<_, Standing> = served.collect();
        for (task, attempt) in self.attempts().filter(|(_, it)| it.deadline_ms.is_none()) {
            standings.entry(self.owner_of(task).clone()).or_default().0 += attempt.ranks.len();
        }
        standings
    }

    /// How many more devices a task may take, if others' shares set a limit.
    pub(super) fn allowance(&self, task: &Task, kind: DeviceKind) -> Option<usize> {
        if !self.queue.has_several_owners() {
            return None;
        }
        let mut shares = self.shares(kind, task.lead().priority);
        // A task that is too wide for a share takes turns with the others instead.
        let own = shares.remove(self.owner_of(task)).filter(|own| own.wanted > 0)?;
        let counts = self.pool.counts(kind);
        let claimed: usize = shares.values().map(Share::lack).sum();
        let spare = (counts.free + counts.coming).saturating_sub(claimed);
        (claimed > 0 || own.lack() > 0).then_some(own.lack().max(spare))
    }

    /// Stops the youngest stages of those who hold more than their share, until the others' are free.
    pub(super) fn rebalance(&mut self) {
        if !self.queue.has_several_owners() {
            return;
        }
        let mut contests = BTreeMap::<_, BTreeSet<_>>::new();
        for (&id, key) in &self.running {
            let task = &self.saved.tasks[key];
            let demand = self.demand(task);
            if let Some(kind) = demand.kind.filter(|_| demand.is_stage) {
                contests.entry((kind, task.lead().priority)).or_default().insert((id, key.clone()));
            }
        }
        for ((kind, priority), stages) in contests {
            let mut shares = self.shares(kind, priority);
            for (_, key) in stages.into_iter().rev() {
                let counts = self.pool.counts(kind);
                if shares.values().map(Share::lack).sum::<usize>() <= counts.free + counts.coming {
                    break;
                }
                if self.give_way(&key, kind, &shares) {
                    shares = self.shares(kind, priority);
                }
            }
        }
    }

    /// Stops a stage if its owner would then have no more than their share, and says whether it did.
    fn give_way(&mut self, key: &Key, kind: DeviceKind, shares: &BTreeMap<String, Share>) -> bool {
        let (task, devices) = (&self.saved.tasks[key], self.devices_to_gain(key));
        let Share { held, due, .. } = shares.get(self.owner_of(task)).copied().unwrap_or_default();
        let rest = held.saturating_sub(devices);
        let restarts_within_share = rest + self.demand(task).ranks.start() <= due;
        if devices == 0 || held <= due || !(rest >= due || restarts_within_share) {
            return false;
        }
        let turn_ends_ms = task.attempt.as_ref().map_or(0, |it| it.pace.launched_ms) + MIN_TURN_MS;
        if self.now_ms < turn_ends_ms {
            self.timers_ms.insert(turn_ends_ms);
            return false;
        }
        let (neediest, _) =
            shares.iter().max_by_key(|(_, it)| it.lack()).expect("one lacks devices");
        self.stop(key, Interruption::Share(neediest.clone()));
        self.pool.counts_mut(kind).coming += devices;
        true
    }

    fn attempts(&self) -> impl Iterator<Item = (&Task, &Attempt)> {
        let tasks = self.running.values().map(|key| &self.saved.tasks[key]);
        tasks.filter_map(|task| Some((task, task.attempt.as_ref()?)))
    }

    fn shares(&self, kind: DeviceKind, priority: Reverse<i32>) -> BTreeMap<String, Share> {
        let (mut room, mut shares) = (self.pool.counts(kind).total, BTreeMap::<_, Share>::new());
        for (task, attempt) in self.attempts() {
            let devices =
                attempt.ranks.iter().filter(|it| self.offers(&it.placement, kind)).count();
            if devices == 0 || task.lead().priority > priority {
                continue;
            }
            if task.lead().priority < priority {
                room = room.saturating_sub(devices);
                continue;
            }
            let most = *self.demand(task).ranks.end();
            let share = shares.entry(self.owner_of(task).clone()).or_default();
            share.held += if attempt.deadline_ms.is_none() { devices } else { 0 };
            share.wanted +=
                task.spread.max_ranks.map_or(most, |limit| limit.min(most)).max(devices);
        }
        let waiting = self.queue.waiting(priority, room).filter_map(|(lane, owner, key)| {
            let Lane::Waiting { kind: asked, needed } = lane else { return None };
            let task = &self.saved.tasks[key];
            let is_here = self.pool.kinds(asked, needed).next() == Some(kind);
            (is_here && task.attempt.is_none()).then(|| (owner, self.demand(task).ranks))
        });
        let waiting: Vec<_> = waiting.collect();
        waiting.iter().for_each(|&(owner, _)| _ = shares.entry(owner.clone()).or_default());
        let even_share = room.div_ceil(shares.len().max(1));
        for (owner, ranks) in waiting.into_iter().filter(|(_, it)| *it.start() <= even_share) {
            shares.entry(owner.clone()).or_default().wanted += ranks.end();
        }
        deal(room, &mut shares);
        shares
    }
}

/// Hands out the devices one at a time to all who want more. An odd one stays with whoever has it.
fn deal(mut room: usize, shares: &mut BTreeMap<String, Share>) {
    let mut shares: Vec<_> = shares.values_mut().collect();
    shares.sort_by_key(|share| Reverse(share.held));
    while room > 0 && !shares.is_empty() {
        shares.retain(|share| share.due < share.wanted);
        for share in shares.iter_mut().take(room) {
            share.due += 1;
            room -= 1;
        }
    }
}
