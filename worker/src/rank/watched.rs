//! An engine whose calls the rank keeps track of.

use std::sync::atomic::{AtomicBool, Ordering};

use mmt_ops::{Engine, Inference, Memory, Part, Reading, Readings, Report, Result, Tape, Update};
use mmt_train::OpenEngine;

use super::fault::{Call, Fault};
use super::pulse::during_engine_call;

/// Whether the rank has begun a step of training.
pub static HAS_STEPPED: AtomicBool = AtomicBool::new(false);

struct Watched {
    engine: Box<dyn Engine>,
    on_gpu: bool,
    fault: Option<Fault>,
}

pub fn watched(open: OpenEngine, on_gpu: bool, fault: Option<Fault>) -> OpenEngine {
    Box::new(move |layout| {
        // Opening joins the other ranks, which can hang like any call.
        let engine = during_engine_call(on_gpu, || open(layout))?;
        Ok(Box::new(Watched { engine, on_gpu, fault }))
    })
}

impl Watched {
    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Engine) -> T) -> T {
        during_engine_call(self.on_gpu, || call(&mut *self.engine))
    }

    fn before(&mut self, call: Call) -> Result<()> {
        self.fault.as_mut().map_or(Ok(()), |fault| fault.before(call, &mut *self.engine))
    }
}

impl Engine for Watched {
    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        HAS_STEPPED.store(true, Ordering::Relaxed);
        self.before(Call::Step)?;
        self.call(|engine| engine.step(shards, update))
    }

    fn infer(&mut self, tape: &Tape) -> Result<Inference> {
        self.before(Call::Infer)?;
        self.call(|engine| engine.infer(tape))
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

    fn peak_device_bytes(&self) -> Option<usize> {
        self.engine.peak_device_bytes()
    }
}
