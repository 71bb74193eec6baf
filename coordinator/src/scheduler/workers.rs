//! The attached workers, and what holds their devices.

use mmt_proto::coordinator_message::Body;
use mmt_proto::{Cause, Device, Failed, HeldRank, Hello, Kill, Stop, WorkerStatus};
use mmt_spec::DeviceKind;

use super::attempts::KILL_MS;
use super::task::Placement;
use super::{AttemptId, Scheduler};

/// How long after one worker attaches another is expected.
const GATHER_MS: u64 = 500;
/// No cluster gets this far, and the job store can count on from here.
const MAX_ATTEMPT: u64 = 1 << 53;

/// A worker that was lost is remembered for this long, unless it comes back.
const LOST_MS: u64 = 24 * 3_600_000;

pub struct Worker {
    pub cuda_build: bool,
    pub is_leaving: bool,
    /// Why it says that it can take no work.
    pub unavailable: Option<String>,
    pub slots: Vec<Slot>,
}

pub struct Slot {
    pub device: Device,
    pub kind: DeviceKind,
    pub holder: Option<Holder>,
}

/// A rank's claim on a device. It lasts until the attempt is over and the process is gone.
#[derive(Clone, Copy, Default)]
pub struct Holder {
    pub attempt: AttemptId,
    pub rank: usize,
    pub process_is_gone: bool,
    /// A short task that holds the device is worth waiting for until this time.
    pub brief_until_ms: u64,
    /// A rank that has been told to end is worth waiting for until this time.
    pub ending_until_ms: u64,
}

impl Worker {
    pub fn free_slots(&self, kind: DeviceKind) -> impl Iterator<Item = (usize, &Slot)> {
        let slots = self.slots.iter().enumerate();
        slots.filter(move |(_, slot)| slot.kind == kind && slot.holder.is_none())
    }
}

impl From<Device> for Slot {
    fn from(device: Device) -> Self {
        let kind = match device.kind() {
            mmt_proto::DeviceKind::Cpu => DeviceKind::Cpu,
            mmt_proto::DeviceKind::Cuda => DeviceKind::Cuda,
        };
        Self { device, kind, holder: None }
    }
}

impl Scheduler {
    /// The ranks that the worker lists keep their devices, and those that it should have listed
    /// are lost.
    pub(super) fn attach(&mut self, hello: Hello) {
        let Hello { name, devices, cuda_build, ranks, .. } = hello;
        let mut slots: Vec<_> = devices.into_iter().map(Slot::from).collect();
        for held in &ranks {
            // A store that is restored from a backup has not heard of the latest attempts.
            if (self.saved.last_attempt.0 + 1..MAX_ATTEMPT).contains(&held.attempt) {
                self.saved.last_attempt = AttemptId(held.attempt);
                self.decisions.save_cluster = true;
            }
            if let Some(slot) = slots.get_mut(held.device as usize) {
                slot.holder = Some(self.readmit(&name, held));
            }
        }
        let worker = Worker { cuda_build, is_leaving: false, unavailable: None, slots };
        self.workers.insert(name.clone(), worker);
        // It may have been restarted with a newer build, or with its folder mounted.
        self.unfit.remove(&name);
        self.lost.remove(&name);
        self.gathering_until_ms = self.after(GATHER_MS);
        self.lose_ranks(|_, worker, attempt, rank| {
            let is_it = |held: &HeldRank| held.attempt == attempt.0 && held.rank as usize == rank;
            worker == name && !ranks.iter().any(is_it)
        });
    }

    /// Repeats the order that a rank may have missed.
    fn readmit(&mut self, worker: &str, held: &HeldRank) -> Holder {
        let (id, rank) = (AttemptId(held.attempt), held.rank as usize);
        let current = self.running.get(&id).and_then(|key| self.saved.tasks[key].attempt.as_ref());
        let ending_until_ms = match current.filter(|attempt| attempt.failure.is_none()) {
            Some(attempt) => {
                let stop = attempt.interruption.as_ref().map(|_| Stop { attempt: id.0 });
                self.decisions.send.extend(stop.map(|stop| (worker.into(), Body::Stop(stop))));
                attempt.deadline_ms.unwrap_or(0)
            }
            None => {
                self.decisions.send.push((worker.into(), Body::Kill(Kill { attempt: id.0 })));
                self.after(KILL_MS)
            }
        };
        Holder { attempt: id, rank, ending_until_ms, ..Holder::default() }
    }

    pub(super) fn detach(&mut self, name: &str) {
        self.lost.retain(|_, at_ms| self.now_ms < *at_ms + LOST_MS);
        if self.workers.remove(name).is_some_and(|worker| !worker.is_leaving) {
            self.lost.insert(name.into(), self.now_ms);
        }
        self.lose_probes_on(name);
        self.lose_ranks(|_, worker, _, _| worker == name);
    }

    /// Training has gone on while the coordinator was away, but not on every worker.
    pub(super) fn give_up_on_absent_workers(&mut self) {
        if self.reattach_until_ms.take_if(|until_ms| *until_ms <= self.now_ms).is_some() {
            self.lose_ranks(|scheduler, worker, _, _| !scheduler.is_attached(worker));
        }
    }

    /// Fails the running ranks that `is_lost` picks by their worker, attempt and number.
    fn lose_ranks(&mut self, is_lost: impl Fn(&Self, &str, AttemptId, usize) -> bool) {
        let mut lost = Vec::new();
        for (&id, key) in &self.running {
            let ranks = self.saved.tasks[key].attempt.iter().flat_map(|attempt| &attempt.ranks);
            for (index, rank) in ranks.enumerate() {
                if !rank.ended && is_lost(self, &rank.placement.worker, id, index) {
                    let message = format!("worker {} was lost", rank.placement.worker);
                    lost.push((key.clone(), index, message));
                }
            }
        }
        for (key, rank, message) in lost {
            self.fail_rank(&key, rank, Failed::new(Cause::Crash, message));
        }
    }

    /// A rank's last report frees its device, or will when its attempt is over.
    pub(super) fn release_device(&mut self, worker: &str, attempt: AttemptId, rank: usize) {
        let is_current = self.running.contains_key(&attempt);
        if let Some(holder) = self.holder_of(worker, attempt, rank) {
            let kept = holder.filter(|_| is_current);
            *holder = kept.map(|holder| Holder { process_is_gone: true, ..holder });
        }
    }

    pub(super) fn record_usage(&mut self, name: &str, devices: Vec<Device>) {
        let Some(worker) = self.workers.get_mut(name) else { return };
        for (slot, reading) in worker.slots.iter_mut().zip(devices) {
            slot.device.memory_used_bytes = reading.memory_used_bytes;
            slot.device.utilization_percent = reading.utilization_percent;
        }
    }

    /// The claim that this rank has on a device of that worker, if any.
    pub(super) fn holder_of(
        &mut self,
        worker: &str,
        attempt: AttemptId,
        rank: usize,
    ) -> Option<&mut Option<Holder>> {
        let is_it = |holder: Holder| (holder.attempt, holder.rank) == (attempt, rank);
        let slots = self.workers.get_mut(worker)?.slots.iter_mut();
        slots.map(|slot| &mut slot.holder).find(|holder| holder.is_some_and(is_it))
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        let device = |slot: &Slot| Device { task: self.task_on(slot), ..slot.device.clone() };
        (self.workers.iter())
            .map(|(name, worker)| WorkerStatus {
                name: name.clone(),
                devices: worker.slots.iter().map(device).collect(),
                state: self.worker_state(name, worker).into(),
                reason: self.why_set_aside(name, worker).unwrap_or_default().into(),
            })
            .collect()
    }

    /// The workers that went away lately without taking leave, each with the time.
    pub fn lost_workers(&self, now_ms: u64) -> impl Iterator<Item = (&String, u64)> {
        let all = self.lost.iter().map(|(name, &at_ms)| (name, at_ms));
        all.filter(move |(_, at_ms)| now_ms < at_ms + LOST_MS)
    }

    /// Whether a rank that nobody waits for any more may still be writing.
    pub fn has_dying_rank(&self) -> bool {
        let mut holders = self.workers.values().flat_map(|it| &it.slots).filter_map(|it| it.holder);
        holders.any(|it| {
            !self.running.contains_key(&it.attempt) && !self.probes.contains_key(&it.attempt)
        })
    }

    /// Whether the device is of this kind, and on a worker that takes work.
    pub(super) fn offers(
        &self,
        Placement { worker, device, .. }: &Placement,
        kind: DeviceKind,
    ) -> bool {
        self.serves(worker)
            && self.workers[worker].slots.get(*device).is_some_and(|it| it.kind == kind)
    }

    fn task_on(&self, slot: &Slot) -> String {
        let Some(holder) = slot.holder else { return String::new() };
        match self.running.get(&holder.attempt).map(|key| self.saved.tasks[key].lead()) {
            Some(lead) => format!("{}/{}", lead.job, self.saved.jobs[&lead.job].name_of(lead.node)),
            None if self.probes.contains_key(&holder.attempt) => "doctor".into(),
            None => "stopping".into(),
        }
    }
}
