//! One pass over the queue, which ends for each kind of device at the first task that must wait.

use mmt_spec::DeviceKind;

use super::pool::Demand;
use super::queue::{Lane, Pass, QueuePosition};
use super::stop::Interruption;
use super::wait::Wait;
use super::{Key, Scheduler, Task};

impl Scheduler {
    pub(super) fn dispatch(&mut self) {
        self.requeue_tasks();
        self.pool = self.count_devices();
        let (mut pass, room_since_ms) = (Pass::default(), std::mem::take(&mut self.room_since_ms));
        self.rebalance();
        let mut standings = self.standings();
        while let Some((lane, key)) =
            self.queue.next(&mut pass, &standings, |it| self.pool.is_open(it))
        {
            match lane {
                Lane::Waiting { .. } => match self.fair_demand(&self.saved.tasks[&key]) {
                    Some(demand) => {
                        self.try_launch(&key, &demand);
                        standings = self.standings();
                    }
                    None => {
                        let owner = self.owner_of(&self.saved.tasks[&key]).clone();
                        self.pool.served.insert(owner.clone());
                        pass.close(lane, owner);
                    }
                },
                Lane::Narrow(kind) | Lane::Wide(kind) => self.try_grow(&key, kind, &room_since_ms),
            }
        }
        self.requeue_tasks();
    }

    /// Gives each task that has changed its place in the queue, or unloads it if no job needs it.
    fn requeue_tasks(&mut self) {
        let changed_tasks = std::mem::take(&mut self.changed_tasks);
        // One task may have taken over the position of another.
        changed_tasks.iter().for_each(|key| self.queue.remove(key));
        for key in changed_tasks {
            let task = &self.saved.tasks[&key];
            if task.wanted_by.is_empty() {
                self.unload_task(key);
                continue;
            }
            let (position, demand) = (task.lead(), self.demand(task));
            let owner = self.owner_of(task).clone();
            let (width, most) = (task.attempt.as_ref().map(|a| a.ranks.len()), *demand.ranks.end());
            let lane = match (width, demand.kind.filter(|_| demand.is_stage)) {
                (None, _) => Lane::Waiting { kind: demand.kind, needed: *demand.ranks.start() },
                (Some(width), Some(kind)) if width < most => Lane::Narrow(kind),
                (Some(_), Some(kind)) => Lane::Wide(kind),
                (Some(_), None) => continue,
            };
            if width > Some(most) {
                self.stop(&key, Interruption::Shrink(position.job));
            }
            self.queue.insert(key, lane, owner, position);
        }
    }

    fn unload_task(&mut self, key: Key) {
        let mut task = self.saved.tasks.remove(&key).expect("it is loaded");
        if self.decisions.save_tasks.remove(&key) {
            task.reset_failures();
            self.decisions.unloaded.push((key, task));
        }
    }

    pub(super) fn demand(&self, task: &Task) -> Demand {
        let QueuePosition { job, node, .. } = task.lead();
        let job = &self.saved.jobs[&job];
        let planned = &job.plan.tasks()[node];
        let execution = job.record.execution.filter(|_| planned.kind.uses_tensors());
        let (needed, most) = planned.ranks(&job.plan.job().resources).into_inner();
        let limit = task.spread.max_ranks.filter(|_| task.attempt.is_none());
        Demand {
            kind: execution.map(|execution| execution.device),
            ranks: needed..=limit.map_or(most, |limit| limit.clamp(needed, most)),
            is_stage: planned.kind.train().is_some(),
            is_patient: task.failures == 0
                && matches!(
                    task.interruption,
                    None | Some(Interruption::Preempt(_) | Interruption::Share(_))
                ),
        }
    }

    /// A waiting task's demand within its owner's share, unless that leaves too little to start on.
    fn fair_demand(&self, task: &Task) -> Option<Demand> {
        let demand = self.demand(task);
        let (needed, most) = demand.ranks.clone().into_inner();
        let kind = self.pool.kinds(demand.kind, needed).next();
        let allowed = kind.and_then(|kind| self.allowance(task, kind)).unwrap_or(most);
        (allowed >= needed).then(|| Demand { ranks: needed..=most.min(allowed), ..demand })
    }

    fn try_launch(&mut self, key: &Key, demand: &Demand) {
        let task = &self.saved.tasks[key];
        let position = task.lead();
        let (needed, most) = (*demand.ranks.start(), *demand.ranks.end());
        if self.now_ms < task.retry_at_ms {
            demand.kind.inspect(|&kind| self.pool.withhold(kind, most));
            return;
        }
        let kinds: Vec<_> = self.pool.open_kinds(demand.kind, needed).collect();
        let wanted = if demand.is_patient { most } else { needed };
        if kinds.iter().all(|&kind| self.pool.counts(kind).free < wanted) {
            kinds.iter().any(|&kind| self.preempt(kind, position, demand));
        }
        let offers: Vec<_> =
            kinds.iter().map(|&kind| (kind, self.pool.offer(kind, demand))).collect();
        if let Some(&(kind, Ok(width))) = offers.iter().find(|(_, offer)| offer.is_ok()) {
            return self.launch(key, demand, kind, width);
        }
        for (kind, offer) in offers {
            self.pool.counts_mut(kind).head = offer.err().map(|wait| (position.job, wait));
            if let Err(Wait::MoreSoon { until_ms }) = offer {
                self.timers_ms.insert(until_ms);
            }
        }
    }

    /// Stops stages of a lower priority until the task will have all the devices that it can use.
    /// Says whether it will have enough.
    fn preempt(&mut self, kind: DeviceKind, position: QueuePosition, demand: &Demand) -> bool {
        // Data tasks are short and many, so a job stops no more stages for them than it must.
        let is_running = |(_, key)| self.saved.tasks[key].attempt.is_some();
        let mut wanted = self.saved.jobs[&position.job].record.wanted();
        if self.pool.is_gathering() || (demand.kind.is_none() && wanted.any(is_running)) {
            return false;
        }
        drop(wanted);
        let counts = self.pool.counts(kind);
        let mut expected = counts.free + counts.coming;
        let mut victims = Vec::new();
        for key in self.queue.stages_below(kind, position) {
            let devices = self.devices_to_gain(&key);
            if expected < *demand.ranks.end() && devices > 0 {
                expected += devices;
                victims.push((key, devices));
            }
        }
        if expected < *demand.ranks.start() {
            return false;
        }
        for (key, devices) in victims {
            self.stop(&key, Interruption::Preempt(position.job));
            self.pool.counts_mut(kind).coming += devices;
        }
        true
    }

    /// How many devices stopping a stage would add to those that are coming.
    pub(super) fn devices_to_gain(&self, key: &Key) -> usize {
        let attempt = self.saved.tasks[key].attempt.iter().filter(|a| a.deadline_ms.is_none());
        attempt.flat_map(|a| &a.ranks).filter(|rank| self.serves(&rank.placement.worker)).count()
    }
}
