//! Writes and loads the checkpoints of a stage. One attempt's folder of checkpoints holds:
//!
//! ```text
//! metrics.jsonl  the steps so far, for all the checkpoints
//! step-N/        progress.json, the weights and optimizer.safetensors
//! step-N/best/   the weights and optimizer.safetensors of the best validation, if that was earlier
//! step-N/runner-up-M/  the weights of each other validation that will be averaged
//! ```
//!
//! The weights are a whole `model/`, or `trained.safetensors` in a stage that freezes some.

mod folder;
mod metrics;

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Instant;

use mmt_spec::Interval;

use self::folder::Places;
use crate::history::History;
use crate::recipe::Recipe;
use crate::state::State;
use crate::{Error, Event, Inputs, RankId, Result};

#[derive(Clone, Copy, Debug)]
pub struct Checkpoints<'a> {
    pub every: Interval,
    /// Rank 0 makes a folder in it for each checkpoint.
    pub folder: &'a Path,
    /// The checkpoint to carry on from, the same for all ranks.
    pub resume: Option<&'a Path>,
    /// Once this is set on any rank, all checkpoint at one step and end in [`Error::Stopped`].
    pub stop: &'a AtomicBool,
}

impl Checkpoints<'_> {
    /// Every rank can count steps. A time is for rank 0 to keep, in [`Writer::is_due`].
    pub(crate) fn fall_on(&self, step: u64) -> bool {
        matches!(self.every, Interval::Steps(steps) if step.is_multiple_of(steps))
    }
}

pub(crate) fn load(
    recipe: &Recipe,
    inputs: &Inputs,
    folder: &Path,
    id: RankId,
    report: &dyn Fn(Event),
) -> Result<(State, History)> {
    let first = recipe.freezes().then(|| State::first(recipe, inputs)).transpose()?;
    let first = first.map(|state| state.weights);
    folder::read(recipe, folder, first.as_ref(), id, report).map_err(|error| match error {
        // Passing over it would silently throw away another version's work.
        Error::Stored { cause: mmt_versioned::Error::Unknown { .. }, .. } => error,
        _ if error.is_permanent() => Error::DamagedCheckpoint(Box::new(error)),
        _ => error,
    })
}

/// Writes rank 0's checkpoints in the background, one at a time.
pub(crate) struct Writer<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    recipe: &'env Recipe<'env>,
    settings: Checkpoints<'env>,
    report: &'env (dyn Fn(Event) + Sync),
    writing: Option<ScopedJoinHandle<'scope, Places>>,
    started: Instant,
    last_written: Instant,
}

impl<'scope, 'env> Writer<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        recipe: &'env Recipe,
        settings: Checkpoints<'env>,
        report: &'env (dyn Fn(Event) + Sync),
    ) -> Self {
        let now = Instant::now();
        Self { scope, recipe, settings, report, writing: None, started: now, last_written: now }
    }

    /// Whether the time between checkpoints has passed, and the last one is written.
    pub fn is_due(&self) -> bool {
        matches!(self.settings.every, Interval::Time(time) if self.last_written.elapsed() >= time)
            && self.writing.as_ref().is_none_or(ScopedJoinHandle::is_finished)
    }

    /// A checkpoint that cannot be written costs a warning, not the stage.
    pub fn write(&mut self, state: State, mut history: History) {
        let earlier = self.writing.take().map(ScopedJoinHandle::join).transpose();
        let before = earlier.expect("writing a checkpoint does not panic").unwrap_or_default();
        self.last_written = Instant::now();
        history.progress.seconds += self.started.elapsed().as_secs_f64();
        let Self { recipe, report, .. } = *self;
        let step = history.progress.step;
        let folder = self.settings.folder.join(format!("step-{step}"));
        self.writing = Some(self.scope.spawn(move || {
            match folder::write(recipe, &folder, &state, &history, before) {
                Ok(places) => {
                    report(Event::Checkpoint { step, folder });
                    places
                }
                Err(cause) => {
                    // The disk may be full. If this fails too, nothing will ever read the folder.
                    let _ = fs::remove_dir_all(&folder);
                    report(Event::Log(format!("warning: no checkpoint at step {step}: {cause}")));
                    Places::new()
                }
            }
        }));
    }
}
