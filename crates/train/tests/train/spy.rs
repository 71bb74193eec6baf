//! An engine that lets a test watch and spoil the steps of a real one.

use std::mem;
use std::time::Duration;

use mmt_ops::{
    Checksum, Engine, Inference, Memory, Part, Reading, Readings, Report, Result, Saving, Tape,
    Update,
};
use mmt_train::OpenEngine;

/// Called before each step, with its number in this attempt.
type Hook = Box<dyn FnMut(u64, &Update, &mut dyn Engine)>;

struct Spy {
    engine: Box<dyn Engine>,
    hook: Hook,
    steps: u64,
    is_late: bool,
    held: Vec<Report>,
}

/// Like a GPU's, the engine reports late: at every third step, and when flushed.
pub fn spy(
    open: OpenEngine<'static>,
    hook: impl FnMut(u64, &Update, &mut dyn Engine) + Send + 'static,
) -> OpenEngine<'static> {
    wrap(open, hook, true)
}

/// The engine reports when it would have.
pub fn watch(
    open: OpenEngine<'static>,
    hook: impl FnMut(u64, &Update, &mut dyn Engine) + Send + 'static,
) -> OpenEngine<'static> {
    wrap(open, hook, false)
}

/// Calls `hook` before each step of an engine that is open already, on the engine's own thread.
pub fn watch_open(engine: Box<dyn Engine>, mut hook: impl FnMut() + 'static) -> Box<dyn Engine> {
    let hook: Hook = Box::new(move |_, _, _| hook());
    Box::new(Spy { engine, hook, steps: 0, is_late: false, held: Vec::new() })
}

fn wrap(
    open: OpenEngine<'static>,
    hook: impl FnMut(u64, &Update, &mut dyn Engine) + Send + 'static,
    is_late: bool,
) -> OpenEngine<'static> {
    Box::new(move |layout| {
        let hook = Box::new(hook);
        Ok(Box::new(Spy { engine: open(layout)?, hook, steps: 0, is_late, held: Vec::new() }))
    })
}

impl Engine for Spy {
    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        self.steps += 1;
        (self.hook)(self.steps, update, &mut *self.engine);
        if !self.is_late {
            return self.engine.step(shards, update);
        }
        let ended = if self.steps.is_multiple_of(3) { self.flush()? } else { Vec::new() };
        self.held.extend(self.engine.step(shards, update)?);
        Ok(ended)
    }

    fn vote(&mut self, votes: Reading) -> Result<()> {
        self.engine.vote(votes)
    }

    fn flush(&mut self) -> Result<Vec<Report>> {
        self.held.extend(self.engine.flush()?);
        Ok(mem::take(&mut self.held))
    }

    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        self.engine.load(part, values)
    }

    fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        self.engine.save(part)
    }

    fn start_saving(&mut self, part: Part, is_first: bool) -> Result<Option<Saving>> {
        self.engine.start_saving(part, is_first)
    }

    fn checksum(&mut self, part: Part) -> Result<Checksum> {
        self.engine.checksum(part)
    }

    fn waited(&self) -> Duration {
        self.engine.waited()
    }

    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)> {
        self.engine.gradient(shard)
    }

    fn reserve(&mut self, memory: &Memory) -> Result<()> {
        self.engine.reserve(memory)
    }

    fn infer(&mut self, tape: &Tape) -> Result<Inference> {
        self.engine.infer(tape)
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        self.engine.sum_values(values)
    }
}
