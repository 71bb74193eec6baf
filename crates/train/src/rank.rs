//! What a rank is given, and what it reports.

use std::path::{Path, PathBuf};
use std::time::Instant;

use mmt_corpus::tasks::{self, Done};
use mmt_spec::{Outcome, StepMetrics, TaskKind, Validation};

use crate::{Checkpoints, Inputs, OpenEngine, Result, Seat, derive, evaluate, saved, stage};

/// One of the processes or threads that run a task together.
pub struct Rank<'a> {
    pub seat: Seat,
    pub inputs: &'a Inputs,
    /// An empty folder, which rank 0 fills.
    pub output: &'a Path,
    pub checkpoints: Option<Checkpoints<'a>>,
    /// A data task does not call it.
    pub open: OpenEngine<'a>,
    /// Hears from rank 0 only, and on more than one thread.
    pub report: &'a (dyn Fn(Event) + Sync),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// In steps of a stage, or in turns of a translation.
    Progress {
        done: u64,
        total: u64,
    },
    Step(StepMetrics),
    Validation(Validation),
    /// The folder is complete.
    Checkpoint {
        step: u64,
        folder: PathBuf,
    },
    Log(String),
}

impl Rank<'_> {
    /// Only rank 0's outcome is complete.
    pub fn run(mut self, task: &TaskKind) -> Result<Outcome> {
        let start = Instant::now();
        if !self.seat.leads() {
            self.report = &|_| {};
        }
        let mut outcome = match task {
            TaskKind::Train(task) => stage::train(task, self)?,
            TaskKind::Translate(task) => derive::translate(task, self)?,
            TaskKind::Reverse(task) => derive::reverse(task, self)?,
            TaskKind::Validate(task) => evaluate::validate(task, self)?,
            TaskKind::Evaluate(task) => evaluate::evaluate(task, self)?,
            _ => run_data(task, self.inputs, self.output, self.report)?,
        };
        // A resumed stage has put in the time that its checkpoint's steps took.
        outcome.seconds += start.elapsed().as_secs_f64();
        Ok(outcome)
    }
}

/// Runs a task that needs no device.
pub(crate) fn run_data(
    task: &TaskKind,
    inputs: &Inputs,
    output: &Path,
    report: &(dyn Fn(Event) + Sync),
) -> Result<Outcome> {
    let progress = &|done, total| report(Event::Progress { done, total });
    let Done { log, outcome } = match task {
        TaskKind::Fingerprint(task) => tasks::fingerprint(task, output, progress)?,
        TaskKind::Vocabulary(task) => tasks::vocabulary(task, inputs, output, progress)?,
        TaskKind::Corpus(task) => tasks::corpus(task, inputs, output, progress)?,
        TaskKind::Leaks(task) => tasks::leaks(task, inputs, output, progress)?,
        TaskKind::Retrieve(task) => tasks::retrieve(task, inputs, output, progress)?,
        TaskKind::Split(task) => return derive::split(task, inputs, output),
        TaskKind::HashModel(task) => return saved::hash(task, output),
        TaskKind::CopyModel(task) => return saved::copy(task, inputs, output),
        _ => unreachable!("this task needs a device"),
    };
    log.into_iter().for_each(|line| report(Event::Log(line)));
    Ok(outcome)
}
