//! Writes and loads the checkpoints of a stage. One attempt's folder of checkpoints holds:
//!
//! ```text
//! metrics.jsonl  the steps so far, for all the checkpoints
//! step-N/        progress.json  model/  optimizer.safetensors
//! step-N/best/   model/ and optimizer.safetensors of the best validation, if that was earlier
//! ```

mod metrics;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Instant;

use mmt_spec::{Interval, StepMetrics, Validation};
use serde::{Deserialize, Serialize};

use crate::recipe::Recipe;
use crate::state::State;
use crate::{Error, Event, RankId, Result, disk};

const PROGRESS_FILE: &str = "progress.json";
const BEST_DIR: &str = "best";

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

/// How far a stage has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The last step that is done.
    pub step: u64,
    /// What earlier attempts spent on the steps that they left.
    pub seconds: f64,
    pub best: Option<Validation>,
    /// How many validations have followed the best.
    pub misses: u64,
    /// Which part of `metrics.jsonl` belongs to the checkpoint.
    pub metrics: Option<metrics::Prefix>,
}

/// All that a stage remembers, besides what its engine holds.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub progress: Progress,
    /// The lines of `metrics.jsonl`, which only rank 0 keeps.
    pub metrics: Vec<u8>,
    /// The state at `progress.best`, which only rank 0 keeps.
    pub best: Option<Arc<State>>,
}

impl History {
    pub fn add_line(&mut self, step: &StepMetrics) {
        serde_json::to_writer(&mut self.metrics, step).expect("metrics are plain data");
        self.metrics.push(b'\n');
    }

    pub fn replace_last_line(&mut self, step: &StepMetrics) {
        self.metrics.pop();
        let end = self.metrics.iter().rposition(|&byte| byte == b'\n');
        self.metrics.truncate(end.map_or(0, |end| end + 1));
        self.add_line(step);
    }

    fn best_is_earlier(&self) -> bool {
        self.progress.best.as_ref().is_some_and(|best| best.step != self.progress.step)
    }
}

pub(crate) fn load(
    recipe: &Recipe,
    folder: &Path,
    id: RankId,
    report: &dyn Fn(Event),
) -> Result<(State, History)> {
    read(recipe, folder, id, report).map_err(|error| match error {
        // Passing over it would silently throw away another version's work.
        Error::Stored { cause: mmt_versioned::Error::Unknown { .. }, .. } => error,
        _ if error.is_permanent() => Error::DamagedCheckpoint(Box::new(error)),
        _ => error,
    })
}

fn read(
    recipe: &Recipe,
    folder: &Path,
    id: RankId,
    report: &dyn Fn(Event),
) -> Result<(State, History)> {
    let state_in = |folder: &Path| match State::load(folder)? {
        (model, state) if model.config() == recipe.model.config() => Ok(state),
        _ => Err(Error::in_file(folder, "this checkpoint is of another model")),
    };
    let path = folder.join(PROGRESS_FILE);
    let progress = disk::from_json(&disk::read(&path)?, &path)?;
    let mut history = History { progress, ..History::default() };
    if id.is_first() {
        let Progress { step, metrics: prefix, .. } = &history.progress;
        let warn = |line| report(Event::Log(line));
        history.metrics = metrics::read(folder, prefix.as_ref(), *step, warn)?;
        if history.progress.best.is_some() {
            let best = if history.best_is_earlier() { &folder.join(BEST_DIR) } else { folder };
            history.best = Some(Arc::new(state_in(best)?));
        }
    }
    Ok((state_in(folder)?, history))
}

fn save(recipe: &Recipe, folder: &Path, state: &State, history: &History) -> Result<()> {
    state.save(recipe, folder)?;
    if let Some(best) = history.best.as_ref().filter(|_| history.best_is_earlier()) {
        best.save(recipe, &folder.join(BEST_DIR))?;
    }
    let metrics = Some(metrics::append(folder, &history.metrics)?);
    let progress = Progress { metrics, ..history.progress.clone() };
    disk::write(&folder.join(PROGRESS_FILE), disk::to_json(&progress))
}

/// Writes rank 0's checkpoints in the background, one at a time.
pub(crate) struct Writer<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    recipe: &'env Recipe<'env>,
    settings: Checkpoints<'env>,
    report: &'env (dyn Fn(Event) + Sync),
    writing: Option<ScopedJoinHandle<'scope, ()>>,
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
        if let Some(earlier) = self.writing.take() {
            earlier.join().expect("writing a checkpoint does not panic");
        }
        self.last_written = Instant::now();
        history.progress.seconds += self.started.elapsed().as_secs_f64();
        let Self { recipe, report, .. } = *self;
        let step = history.progress.step;
        let folder = self.settings.folder.join(format!("step-{step}"));
        self.writing = Some(self.scope.spawn(move || {
            match save(recipe, &folder, &state, &history) {
                Ok(()) => report(Event::Checkpoint { step, folder }),
                Err(cause) => {
                    // The disk may be full. If this fails too, nothing will ever read the folder.
                    let _ = fs::remove_dir_all(&folder);
                    report(Event::Log(format!("warning: no checkpoint at step {step}: {cause}")));
                }
            }
        }));
    }
}
