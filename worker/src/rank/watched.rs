//! An engine whose calls the rank keeps track of.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{mem, thread};

use mmt_ops::{
    Checksum, Engine, Inference, Memory, Part, Reading, Readings, Report, Result, Saving, Tape,
    Tracer, Update,
};
use mmt_train::OpenEngine;

use super::fault::{self, Call, Fault};
use super::outbox::send;
use super::pulse::during_engine_call;
use crate::protocol::{Assignment, FromRank};

/// Whether the rank has begun a step of training.
pub static HAS_STEPPED: AtomicBool = AtomicBool::new(false);

struct Watched {
    engine: Rc<RefCell<Box<dyn Engine>>>,
    on_gpu: bool,
    fault: Option<Fault>,
    slowness: Duration,
    /// Whether a step or a forward pass has ended, and with it the rank's start.
    has_started: bool,
}

pub fn watched<'a>(
    open: OpenEngine<'a>,
    assignment: &Assignment,
) -> mmt_train::Result<OpenEngine<'a>> {
    let (fault, slowness) = (Fault::take(&assignment.kind)?, fault::slowness()?);
    let (on_gpu, has_peers) = (assignment.gpu.is_some(), assignment.ranks > 1);
    Ok(Box::new(move |layout| {
        send(&FromRank::Starting("opening its device and checking its kernels".into()));
        // Opening joins the other ranks, which can hang like any call.
        let engine = Rc::new(RefCell::new(during_engine_call(on_gpu, || open(layout))?));
        if on_gpu && has_peers {
            // Freeing a GPU's resources waits for NCCL's kernels, which may be waiting for a dead
            // peer. The rank must get to its report, so the engine lasts as long as the process.
            mem::forget(engine.clone());
        }
        send(&FromRank::Starting("loading its model and computing for the first time".into()));
        Ok(Box::new(Watched { engine, on_gpu, fault, slowness, has_started: false }))
    }))
}

impl Watched {
    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Engine) -> T) -> T {
        during_engine_call(self.on_gpu, || call(&mut **self.engine.borrow_mut()))
    }

    fn compute<T>(
        &mut self,
        kind: Call,
        call: impl FnOnce(&mut dyn Engine) -> Result<T>,
    ) -> Result<T> {
        if let Some(fault) = &mut self.fault {
            fault.before(kind, &mut **self.engine.borrow_mut())?;
        }
        let result = self.call(call)?;
        if !mem::replace(&mut self.has_started, true) {
            send(&FromRank::Started);
        }
        Ok(result)
    }
}

impl Engine for Watched {
    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        HAS_STEPPED.store(true, Ordering::Relaxed);
        // A step with no tape only exchanges gradients, and a slow device is no slow network.
        if shards.iter().any(|tapes| !tapes.is_empty()) {
            thread::sleep(self.slowness);
        }
        self.compute(Call::Step, |engine| engine.step(shards, update))
    }

    fn infer(&mut self, tape: &Tape) -> Result<Inference> {
        self.compute(Call::Infer, |engine| engine.infer(tape))
    }

    fn vote(&mut self, votes: Reading) -> Result<()> {
        self.call(|engine| engine.vote(votes))
    }

    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        self.call(|engine| engine.load(part, values))
    }

    fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        self.call(|engine| engine.save(part))
    }

    fn start_saving(&mut self, part: Part, is_first: bool) -> Result<Option<Saving>> {
        self.call(|engine| engine.start_saving(part, is_first))
    }

    fn checksum(&mut self, part: Part) -> Result<Checksum> {
        self.call(|engine| engine.checksum(part))
    }

    fn trace(&mut self, tracer: Tracer) -> Result<()> {
        self.call(|engine| engine.trace(tracer))
    }

    fn flush(&mut self) -> Result<Vec<Report>> {
        self.call(|engine| engine.flush())
    }

    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)> {
        self.call(|engine| engine.gradient(shard))
    }

    fn reserve(&mut self, memory: &Memory) -> Result<()> {
        self.call(|engine| engine.reserve(memory))
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        self.call(|engine| engine.sum_values(values))
    }

    fn waited(&self) -> Duration {
        self.engine.borrow().waited()
    }

    fn peak_device_bytes(&self) -> Option<usize> {
        self.engine.borrow().peak_device_bytes()
    }
}
