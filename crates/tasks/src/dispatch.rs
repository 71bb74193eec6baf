//! Says which function runs each kind of task.

use std::path::Path;
use std::time::Instant;

use mmt_prepare::Done;
use mmt_spec::{Outcome, TaskKind};
use mmt_train::{Event, Inputs, Rank, Result};

use crate::{copy_model, derive, evaluate};

/// Runs one rank's part of a task. Only rank 0's outcome is complete, and the others report nothing
/// but their timings.
pub fn run(task: &TaskKind, rank: Rank) -> Result<Outcome> {
    let start = Instant::now();
    let Rank { id, report, .. } = rank;
    let report = &|event: Event| {
        if id.is_first() || matches!(event, Event::Timing(_)) {
            report(event);
        }
    };
    let rank = Rank { report, ..rank };
    let mut outcome = match task {
        TaskKind::Train(task) => mmt_train::train(task, rank)?,
        TaskKind::Validate(task) => mmt_train::validate(task, rank)?,
        TaskKind::Translate(task) => derive::translate(task, rank)?,
        TaskKind::Reverse(task) => derive::reverse(task, rank)?,
        TaskKind::Evaluate(task) => evaluate::evaluate(task, rank)?,
        _ => run_data(task, rank.inputs, rank.output, rank.report)?,
    };
    // A resumed stage has put in the time that its checkpoint's steps took.
    outcome.seconds += start.elapsed().as_secs_f64();
    Ok(outcome)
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
        TaskKind::Fingerprint(task) => mmt_prepare::fingerprint(task, output, progress)?,
        TaskKind::Vocabulary(task) => mmt_prepare::vocabulary(task, inputs, output, progress)?,
        TaskKind::Corpus(task) => mmt_prepare::corpus(task, inputs, output, progress)?,
        TaskKind::Rewrite(task) => mmt_prepare::rewrite(task, inputs, output, progress)?,
        TaskKind::Leaks(task) => mmt_prepare::leaks(task, inputs, output, progress)?,
        TaskKind::Retrieve(task) => mmt_prepare::retrieve(task, inputs, output, progress)?,
        TaskKind::Split(task) => return derive::split(task, inputs, output),
        TaskKind::HashModel(task) => return copy_model::hash(task, output),
        TaskKind::CopyModel(task) => {
            return copy_model::copy_and_adapt(task, inputs, output, report);
        }
        _ => unreachable!("this task needs a device"),
    };
    log.into_iter().for_each(|line| report(Event::Log(line)));
    Ok(outcome)
}
