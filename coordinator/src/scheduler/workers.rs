//! The attached workers, and what holds their devices.

use mmt_proto::{Cause, Device, Failed, Hello};
use mmt_spec::DeviceKind;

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
    pub(super) fn attach(&mut self, hello: Hello) {
        let slots = hello.devices.into_iter().map(|device| Slot { device, holder: None }).collect();
        self.workers.insert(hello.name, Worker { cuda_build: hello.cuda_build, slots });
        self.gathering_until_ms = self.after(GATHER_MS);
    }

    pub(super) fn detach(&mut self, name: &str) {
        let Some(worker) = self.workers.remove(name) else { return };
        for holder in worker.slots.iter().filter_map(|slot| slot.holder) {
            self.lose_rank(name, holder.attempt, holder.rank);
        }
    }

    fn lose_rank(&mut self, worker: &str, attempt: AttemptId, rank: usize) {
        let Some(key) = self.heeded(worker, attempt, rank) else { return };
        let message = format!("worker {worker} was lost");
        self.fail_rank(&key, rank, Failed::new(Cause::Crash, message));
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
