//! Choosing devices, during one pass over the queue.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use mmt_spec::DeviceKind;

use super::task::Seat;
use super::wait::Wait;
use super::{JobId, Scheduler};

/// How long a stage will wait for a device that a data task or an evaluation holds.
const BRIEF_TASK_MS: u64 = 600_000;

pub struct Demand {
    pub job: JobId,
    /// A data task runs on either kind.
    pub kind: Option<DeviceKind>,
    pub ranks: RangeInclusive<usize>,
    /// Whether it is anything but a stage.
    pub brief: bool,
}

impl Demand {
    pub fn brief_until_ms(&self, now_ms: u64) -> u64 {
        if self.brief { now_ms + BRIEF_TASK_MS } else { 0 }
    }
}

#[derive(Default)]
pub struct Pool {
    cpu: Stock,
    cuda: Stock,
    cuda_build: bool,
    gathering_until_ms: u64,
    now_ms: u64,
}

/// The devices of one kind.
#[derive(Default)]
struct Stock {
    total: usize,
    /// By worker. No list is empty.
    free: BTreeMap<String, Vec<Seat>>,
    /// Until when more devices are expected to come free or to join.
    more_until_ms: u64,
    /// The first job that has to wait. Later ones queue behind it, or small tasks would starve it.
    reserved_for: Option<JobId>,
}

impl Scheduler {
    pub(super) fn pool(&self) -> Pool {
        let (gathering_until_ms, now_ms) = (self.gathering_until_ms, self.now_ms);
        let mut pool = Pool { gathering_until_ms, now_ms, ..Pool::default() };
        for (name, worker) in &self.workers {
            pool.cuda_build |= worker.cuda_build;
            for (device, slot) in worker.slots.iter().enumerate() {
                let stock = pool.stock(slot.kind());
                stock.total += 1;
                if let Some(holder) = slot.holder {
                    stock.more_until_ms = stock.more_until_ms.max(holder.brief_until_ms);
                } else {
                    let (worker, name) = (name.clone(), format!("{name}/{}", slot.device.name));
                    stock.free.entry(worker.clone()).or_default().push(Seat {
                        worker,
                        device,
                        name,
                    });
                }
            }
        }
        pool
    }
}

impl Pool {
    /// The kind of device for a job: the one that it requires, or else GPUs if there are any.
    pub fn choose(&mut self, required: Option<DeviceKind>) -> Result<DeviceKind, Wait> {
        let best = if self.cuda.total > 0 { DeviceKind::Cuda } else { DeviceKind::Cpu };
        let kind = required.unwrap_or(best);
        self.has(kind, 1)?;
        if required.is_none() && kind == DeviceKind::Cpu && self.now_ms < self.gathering_until_ms {
            return Err(Wait::MoreSoon { until_ms: self.gathering_until_ms });
        }
        Ok(kind)
    }

    /// Gives all of a task's ranks their devices, or none.
    pub fn place(&mut self, demand: &Demand) -> Result<Vec<Seat>, Wait> {
        match demand.kind {
            Some(kind) => self.place_on(kind, demand),
            None if self.cuda.total == 0 => self.place_on(DeviceKind::Cpu, demand),
            None => (self.place_on(DeviceKind::Cpu, demand))
                .or_else(|_| self.place_on(DeviceKind::Cuda, demand)),
        }
    }

    /// Keeps later jobs off a kind of device for the rest of the pass.
    pub fn reserve(&mut self, kind: DeviceKind, job: JobId) {
        self.stock(kind).reserved_for.get_or_insert(job);
    }

    fn place_on(&mut self, kind: DeviceKind, demand: &Demand) -> Result<Vec<Seat>, Wait> {
        let (needed, most) = (*demand.ranks.start(), *demand.ranks.end());
        self.has(kind, needed)?;
        let (now_ms, gathering_until_ms) = (self.now_ms, self.gathering_until_ms);
        let stock = self.stock(kind);
        if let Some(job) = stock.reserved_for.filter(|&job| job != demand.job) {
            return Err(Wait::Behind(job));
        }
        let free = stock.free.values().map(Vec::len).sum();
        let until_ms = stock.more_until_ms.max(gathering_until_ms);
        let wait = if free < needed {
            Wait::Busy { kind, needed, free }
        } else if free < most && now_ms < until_ms {
            // A stage keeps the width that it starts with, so a short wait pays.
            Wait::MoreSoon { until_ms }
        } else {
            stock.more_until_ms = stock.more_until_ms.max(demand.brief_until_ms(now_ms));
            return Ok(stock.take(free.min(most)));
        };
        self.reserve(kind, demand.job);
        Err(wait)
    }

    /// Whether the cluster has that many devices at all.
    fn has(&mut self, kind: DeviceKind, needed: usize) -> Result<(), Wait> {
        let total = self.stock(kind).total;
        if total >= needed {
            Ok(())
        } else if self.cpu.total + self.cuda.total == 0 {
            Err(Wait::NoWorkers)
        } else if kind == DeviceKind::Cuda && !self.cuda_build {
            Err(Wait::NoCudaBuild)
        } else {
            Err(Wait::TooFew { kind, needed, total })
        }
    }

    fn stock(&mut self, kind: DeviceKind) -> &mut Stock {
        match kind {
            DeviceKind::Cpu => &mut self.cpu,
            DeviceKind::Cuda => &mut self.cuda,
        }
    }
}

impl Stock {
    /// Takes devices from as few workers as possible: the tightest fit if one worker has enough,
    /// which keeps roomy ones whole, and otherwise the roomiest first.
    fn take(&mut self, count: usize) -> Vec<Seat> {
        let mut seats = Vec::new();
        while seats.len() < count {
            let missing = count - seats.len();
            let fit = |free: usize| (free < missing, free.abs_diff(missing));
            let best = self.free.values_mut().min_by_key(|free| fit(free.len()));
            let free = best.expect("the free devices were counted");
            seats.extend(free.drain(..missing.min(free.len())));
            self.free.retain(|_, free| !free.is_empty());
        }
        seats
    }
}
