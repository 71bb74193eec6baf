//! One pass over the queue, which ends for each kind of device at the first task that must wait.

use mmt_spec::DeviceKind;

use super::pool::Demand;
use super::queue::{Lane, Pass, Ticket};
use super::stop::Interruption;
use super::wait::Wait;
use super::{Key, Scheduler, Task};

impl Scheduler {
    pub(super) fn serve_queue(&mut self) {
        self.file_tasks();
        self.pool = self.survey();
        let (mut pass, room_since_ms) = (Pass::default(), std::mem::take(&mut self.room_since_ms));
        while let Some((lane, key)) = self.queue.next(&mut pass, |lane| self.pool.is_open(lane)) {
            match lane {
                Lane::Waiting { .. } => self.try_launch(&key),
                Lane::Narrow(kind) | Lane::Wide(kind) => self.try_grow(&key, kind, &room_since_ms),
            }
        }
        self.file_tasks();
    }

    /// Gives each task that has changed its place in the queue, or on the shelf.
    fn file_tasks(&mut self) {
        let touched = std::mem::take(&mut self.touched);
        // One task may have taken over the ticket of another.
        touched.iter().for_each(|key| self.queue.remove(key));
        for key in touched {
            let task = &self.saved.tasks[&key];
            if task.wanted_by.is_empty() {
                self.shelve(key);
                continue;
            }
            let (ticket, demand) = (task.lead(), self.demand(task));
            let (width, most) = (task.attempt.as_ref().map(|a| a.ranks.len()), *demand.ranks.end());
            let lane = match (width, demand.kind.filter(|_| demand.is_stage)) {
                (None, _) => Lane::Waiting { kind: demand.kind, needed: *demand.ranks.start() },
                (Some(width), Some(kind)) if width < most => Lane::Narrow(kind),
                (Some(_), Some(kind)) => Lane::Wide(kind),
                (Some(_), None) => continue,
            };
            if width > Some(most) {
                self.stop(&key, Interruption::Shrink(ticket.job));
            }
            self.queue.insert(key, lane, ticket);
        }
    }

    fn shelve(&mut self, key: Key) {
        let mut task = self.saved.tasks.remove(&key).expect("it is at hand");
        if self.decisions.save_tasks.remove(&key) {
            task.forgive();
            self.decisions.shelved.push((key, task));
        }
    }

    pub(super) fn demand(&self, task: &Task) -> Demand {
        let Ticket { job, node, .. } = task.lead();
        let job = &self.saved.jobs[&job];
        let planned = &job.plan.tasks()[node];
        let execution = job.record.execution.filter(|_| planned.kind.uses_tensors());
        Demand {
            kind: execution.map(|execution| execution.device),
            ranks: planned.ranks(&job.plan.job().resources),
            is_stage: planned.kind.train().is_some(),
            is_patient: task.failures == 0
                && matches!(task.interruption, None | Some(Interruption::Preempt(_))),
        }
    }

    fn try_launch(&mut self, key: &Key) {
        let task = &self.saved.tasks[key];
        let (ticket, demand) = (task.lead(), self.demand(task));
        let (needed, most) = (*demand.ranks.start(), *demand.ranks.end());
        if self.now_ms < task.retry_at_ms {
            demand.kind.inspect(|&kind| self.pool.withhold(kind, most));
            return;
        }
        let kinds: Vec<_> = self.pool.open_kinds(demand.kind, needed).collect();
        let wanted = if demand.is_patient { most } else { needed };
        if kinds.iter().all(|&kind| self.pool.stock(kind).free < wanted) {
            kinds.iter().any(|&kind| self.preempt(kind, ticket, &demand));
        }
        let offers: Vec<_> =
            kinds.iter().map(|&kind| (kind, self.pool.offer(kind, &demand))).collect();
        if let Some(&(kind, Ok(width))) = offers.iter().find(|(_, offer)| offer.is_ok()) {
            return self.launch(key, &demand, kind, width);
        }
        for (kind, offer) in offers {
            self.pool.stock_mut(kind).head = offer.err().map(|wait| (ticket.job, wait));
            if let Err(Wait::MoreSoon { until_ms }) = offer {
                self.timers_ms.insert(until_ms);
            }
        }
    }

    /// Stops stages of a lower priority until the task will have all the devices that it can use.
    /// Says whether it will have enough.
    fn preempt(&mut self, kind: DeviceKind, ticket: Ticket, demand: &Demand) -> bool {
        // Data tasks are short and many, so a job stops no more stages for them than it must.
        let is_running = |(_, key)| self.saved.tasks[key].attempt.is_some();
        let mut wanted = self.saved.jobs[&ticket.job].record.wanted();
        if self.pool.is_gathering() || (demand.kind.is_none() && wanted.any(is_running)) {
            return false;
        }
        drop(wanted);
        let stock = self.pool.stock(kind);
        let mut expected = stock.free + stock.coming;
        let mut victims = Vec::new();
        for key in self.queue.stages_below(kind, ticket) {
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
            self.stop(&key, Interruption::Preempt(ticket.job));
            self.pool.stock_mut(kind).coming += devices;
        }
        true
    }

    /// How many devices stopping a stage would add to those that are coming.
    fn devices_to_gain(&self, key: &Key) -> usize {
        let attempt = self.saved.tasks[key].attempt.iter().filter(|a| a.deadline_ms.is_none());
        attempt.flat_map(|a| &a.ranks).filter(|rank| self.serves(&rank.seat.worker)).count()
    }
}
