//! How many devices there are to give, during one pass over the queue.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use mmt_proto::WorkerState;
use mmt_spec::DeviceKind::{self, Cpu, Cuda};

use super::availability::describe_set_aside;
use super::queue::Lane;
use super::wait::Wait;
use super::{JobId, Scheduler};

pub struct Demand {
    /// A data task runs on either kind.
    pub kind: Option<DeviceKind>,
    pub ranks: RangeInclusive<usize>,
    pub is_stage: bool,
    /// Whether it would rather start wide than soon. One that has lost its devices would not.
    pub is_patient: bool,
}

#[derive(Default)]
pub struct Pool {
    cpu: DeviceCounts,
    cuda: DeviceCounts,
    cuda_build: bool,
    /// Says why the first worker that is set aside is so.
    set_aside: Option<String>,
    /// The people whose tasks the pass left waiting, because they hold their share.
    pub served: BTreeSet<String>,
    gathering_until_ms: u64,
    now_ms: u64,
}

/// The devices of one kind.
#[derive(Default)]
pub struct DeviceCounts {
    /// How many are on workers that take work.
    pub total: usize,
    /// How many are on the other workers.
    out_of_service: usize,
    pub free: usize,
    /// How many are held by ranks that have been told to end.
    pub coming: usize,
    /// A device that a short task holds is worth waiting for until this time.
    pub brief_until_ms: u64,
    /// The first job that has to wait, and why. Later ones queue behind it, or small tasks would
    /// starve it.
    pub head: Option<(JobId, Wait)>,
}

impl Scheduler {
    pub(super) fn count_devices(&self) -> Pool {
        let (gathering_until_ms, now_ms) = (self.gathering_until_ms, self.now_ms);
        let mut pool = Pool { gathering_until_ms, now_ms, ..Pool::default() };
        for (name, worker) in &self.workers {
            pool.cuda_build |= worker.cuda_build;
            let state = self.worker_state(name, worker);
            if state == WorkerState::SetAside && pool.set_aside.is_none() {
                let reason = self.why_set_aside(name, worker);
                pool.set_aside = reason.map(|reason| describe_set_aside(name, reason));
            }
            for slot in &worker.slots {
                let counts = pool.counts_mut(slot.kind);
                if state != WorkerState::Serving {
                    counts.out_of_service += 1;
                    continue;
                }
                counts.total += 1;
                match slot.holder {
                    None => counts.free += 1,
                    Some(holder) if now_ms < holder.ending_until_ms => counts.coming += 1,
                    Some(holder) => {
                        counts.brief_until_ms = counts.brief_until_ms.max(holder.brief_until_ms);
                    }
                }
            }
        }
        pool
    }
}

impl Pool {
    /// The kind of device for a job: the one that it requires, or else GPUs if there are any.
    pub fn choose(&self, required: Option<DeviceKind>) -> Result<DeviceKind, Wait> {
        let best = if self.cuda.total + self.cuda.out_of_service > 0 { Cuda } else { Cpu };
        let kind = required.unwrap_or(best);
        if self.counts(kind).total == 0 {
            Err(self.shortage(kind, 1))
        } else if required.is_none() && kind == Cpu && self.is_gathering() {
            Err(Wait::MoreSoon { until_ms: self.gathering_until_ms })
        } else {
            Ok(kind)
        }
    }

    pub fn is_gathering(&self) -> bool {
        self.now_ms < self.gathering_until_ms
    }

    /// The kinds that could run a task, and on which nothing before it waits. CPUs come first.
    pub fn open_kinds(
        &self,
        kind: Option<DeviceKind>,
        needed: usize,
    ) -> impl Iterator<Item = DeviceKind> {
        self.kinds(kind, needed).filter(|&kind| self.counts(kind).head.is_none())
    }

    pub fn is_open(&self, lane: Lane) -> bool {
        match lane {
            Lane::Waiting { kind, needed } => self.open_kinds(kind, needed).next().is_some(),
            Lane::Narrow(kind) => self.counts(kind).head.is_none() && self.counts(kind).free > 0,
            Lane::Wide(_) => false,
        }
    }

    /// How many ranks a task starts with, if it is to start now.
    pub fn offer(&self, kind: DeviceKind, demand: &Demand) -> Result<usize, Wait> {
        let (needed, most) = (*demand.ranks.start(), *demand.ranks.end());
        let &DeviceCounts { free, coming, brief_until_ms, .. } = self.counts(kind);
        let patience_ms = if demand.is_patient { brief_until_ms } else { 0 };
        let until_ms = patience_ms.max(self.gathering_until_ms);
        if free >= most {
            Ok(most)
        } else if coming > 0 && free + coming >= needed && (free < needed || demand.is_patient) {
            Err(Wait::Handover)
        } else if free < needed {
            Err(Wait::Busy { kind, needed, free })
        } else if self.now_ms < until_ms {
            // To grow later costs a restart, so a short wait pays.
            Err(Wait::MoreSoon { until_ms })
        } else {
            Ok(free)
        }
    }

    /// Keeps up to `count` free devices from the rest of the pass.
    pub fn withhold(&mut self, kind: DeviceKind, count: usize) {
        let counts = self.counts_mut(kind);
        counts.free = counts.free.saturating_sub(count);
    }

    /// Why the pass did not start a task that `job` leads.
    pub fn explain(&self, job: JobId, owner: &str, demand: &Demand) -> Wait {
        let needed = *demand.ranks.start();
        let Some(kind) = self.kinds(demand.kind, needed).next() else {
            let any = if self.cpu.out_of_service > 0 { Cpu } else { Cuda };
            return self.shortage(demand.kind.unwrap_or(any), needed);
        };
        match self.counts(kind).head {
            _ if self.served.contains(owner) => Wait::HasShare,
            Some((first, wait)) if first == job => wait,
            Some((first, _)) => Wait::Behind(first),
            None => Wait::Handover,
        }
    }

    /// Puts a wait into words, with the cause if it may be a worker that is set aside.
    pub fn describe(&self, wait: Wait) -> String {
        match (wait, &self.set_aside) {
            (Wait::TooFew { out_of_service: 1.., .. }, Some(cause)) => format!("{wait}; {cause}"),
            _ => wait.to_string(),
        }
    }

    /// A task that asks for more than the cluster has waits on no kind, and holds back nobody.
    pub fn kinds(
        &self,
        kind: Option<DeviceKind>,
        needed: usize,
    ) -> impl Iterator<Item = DeviceKind> {
        let suits = move |&other: &DeviceKind| kind.is_none_or(|kind| kind == other);
        [Cpu, Cuda].into_iter().filter(suits).filter(move |&kind| self.counts(kind).total >= needed)
    }

    fn shortage(&self, kind: DeviceKind, needed: usize) -> Wait {
        let &DeviceCounts { total, out_of_service, .. } = self.counts(kind);
        if [&self.cpu, &self.cuda].iter().all(|counts| counts.total + counts.out_of_service == 0) {
            Wait::NoWorkers
        } else if kind == Cuda && !self.cuda_build {
            Wait::NoCudaBuild
        } else {
            Wait::TooFew { kind, needed, total, out_of_service }
        }
    }

    pub fn counts(&self, kind: DeviceKind) -> &DeviceCounts {
        match kind {
            Cpu => &self.cpu,
            Cuda => &self.cuda,
        }
    }

    pub fn counts_mut(&mut self, kind: DeviceKind) -> &mut DeviceCounts {
        match kind {
            Cpu => &mut self.cpu,
            Cuda => &mut self.cuda,
        }
    }
}
