//! A model, and the engine on which it searches.

use std::cell::RefCell;

use mmt_ops::{Engine, Inference, Memory, Result, Tape};

use crate::Model;

type Infer<'a> = dyn FnMut(&Memory, &Tape) -> Result<Inference> + 'a;

/// One model of an [`Ensemble`](super::Ensemble).
pub struct Member<'a> {
    pub model: &'a Model,
    /// Runs a tape, whose cache is the memory.
    pub(super) infer: Box<Infer<'a>>,
}

impl<'a> Member<'a> {
    /// The engine holds the model's weights.
    pub fn new(model: &'a Model, engine: &'a mut dyn Engine) -> Self {
        Self { model, infer: Box::new(move |memory, tape| infer(engine, memory, tape)) }
    }

    /// Borrows the engine for one step at a time, and keeps its cache in the given slot of the
    /// engine's memory. So a search in another slot may run between two of its steps.
    pub fn sharing(model: &'a Model, engine: &'a RefCell<Box<dyn Engine>>, slot: usize) -> Self {
        let infer = move |memory: &Memory, tape: &Tape| {
            infer(engine.borrow_mut().as_mut(), &memory.in_slot(slot), tape)
        };
        Self { model, infer: Box::new(infer) }
    }
}

fn infer(engine: &mut dyn Engine, memory: &Memory, tape: &Tape) -> Result<Inference> {
    engine.reserve(memory)?;
    engine.infer(tape)
}
