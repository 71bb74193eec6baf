//! The attached workers, and what holds their devices.

use mmt_proto::coordinator_message::Body;
use mmt_proto::{Cause, Device, Failed, HeldRank, Hello, Kill};
use mmt_spec::DeviceKind;

use super::attempts::STOP_MS;
use super::{AttemptId, Scheduler};

/// How long after one worker attaches another is expected.
const GATHER_MS: u64 = 500;

pub struct Worker {
    pub cuda_build: bool,
    pub slots: Vec<Slot>,
}

pub struct Slot {
    pub device: Device,
    pub holder: Option<Holder>,
}

/// A rank's claim on a device. It lasts until the attempt is over and the process is gone.
#[derive(Clone, Copy)]
pub struct Holder {
    pub attempt: AttemptId,
    pub rank: usize,
    pub process_is_gone: bool,
    /// Until when it is worth waiting for this device.
    pub brief_until_ms: u64,
}

impl Slot {
    pub fn kind(&self) -> DeviceKind {
        match self.device.kind() {
            mmt_proto::DeviceKind::Cpu => DeviceKind::Cpu,
            mmt_proto::DeviceKind::Cuda => DeviceKind::Cuda,
        }
    }
}

impl Scheduler {
    /// The ranks that the worker lists keep their devices, and those that it should have listed
    /// are lost.
    pub(super) fn attach(&mut self, hello: Hello) {
        let Hello { name, devices, cuda_build, ranks, .. } = hello;
        let mut slots: Vec<_> =
            devices.into_iter().map(|device| Slot { device, holder: None }).collect();
        for held in &ranks {
            let (attempt, rank) = (AttemptId(held.attempt), held.rank as usize);
            let Some(slot) = slots.get_mut(held.device as usize) else { continue };
            let current = self.running.get(&attempt).map(|key| &self.saved.tasks[key].attempt);
            let mut brief_until_ms = 0;
            if current.and_then(Option::as_ref).is_none_or(|attempt| attempt.failure.is_some()) {
                self.decisions.send.push((name.clone(), Body::Kill(Kill { attempt: attempt.0 })));
                brief_until_ms = self.now_ms + STOP_MS;
            }
            slot.holder = Some(Holder { attempt, rank, process_is_gone: false, brief_until_ms });
        }
        self.workers.insert(name.clone(), Worker { cuda_build, slots });
        self.gathering_until_ms = self.after(GATHER_MS);
        self.lose_ranks(|_, worker, attempt, rank| {
            let is_it = |held: &HeldRank| held.attempt == attempt.0 && held.rank as usize == rank;
            worker == name && !ranks.iter().any(is_it)
        });
    }

    pub(super) fn detach(&mut self, name: &str) {
        self.workers.remove(name);
        self.lose_ranks(|_, worker, _, _| worker == name);
    }

    /// Fails the running ranks that `is_lost` picks by their worker, attempt and number.
    pub(super) fn lose_ranks(&mut self, is_lost: impl Fn(&Self, &str, AttemptId, usize) -> bool) {
        let mut lost = Vec::new();
        for (&id, key) in &self.running {
            let ranks = self.saved.tasks[key].attempt.iter().flat_map(|attempt| &attempt.ranks);
            for (index, rank) in ranks.enumerate() {
                if !rank.ended && is_lost(self, &rank.seat.worker, id, index) {
                    lost.push((
                        key.clone(),
                        index,
                        format!("worker {} was lost", rank.seat.worker),
                    ));
                }
            }
        }
        for (key, rank, message) in lost {
            self.fail_rank(&key, rank, Failed::new(Cause::Crash, message));
        }
    }

    /// A rank's last report frees its device, or will when its attempt is over.
    pub(super) fn vacate(&mut self, worker: &str, attempt: AttemptId, rank: usize) {
        let is_current = self.running.contains_key(&attempt);
        if let Some(slot) = self.slot_of(worker, attempt, rank) {
            let holder = slot.holder.filter(|_| is_current);
            slot.holder = holder.map(|holder| Holder { process_is_gone: true, ..holder });
        }
    }

    pub(super) fn record_usage(&mut self, name: &str, devices: Vec<Device>) {
        let Some(worker) = self.workers.get_mut(name) else { return };
        for (slot, reading) in worker.slots.iter_mut().zip(devices) {
            slot.device.memory_used_bytes = reading.memory_used_bytes;
            slot.device.utilization_percent = reading.utilization_percent;
        }
    }

    /// The slot that this rank holds on that worker, if any.
    pub(super) fn slot_of(
        &mut self,
        worker: &str,
        attempt: AttemptId,
        rank: usize,
    ) -> Option<&mut Slot> {
        let holds = |holder: Holder| (holder.attempt, holder.rank) == (attempt, rank);
        self.workers.get_mut(worker)?.slots.iter_mut().find(|slot| slot.holder.is_some_and(holds))
    }
}
