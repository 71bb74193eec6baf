//! Runs one task of a job's plan, whatever its kind.

use std::path::Path;

use mmt_spec::{Outcome, TaskKind};
use mmt_train::{Checkpoints, Event, Inputs, OpenEngine, Result};
pub use mmt_train::{Seat as RankId, prepare};

/// One of the processes or threads that run a task together.
pub struct Rank<'a> {
    pub id: RankId,
    pub inputs: &'a Inputs,
    pub output: &'a Path,
    pub checkpoints: Option<Checkpoints<'a>>,
    pub open: OpenEngine<'a>,
    pub report: &'a (dyn Fn(Event) + Sync),
}

/// Runs one rank's part of a task.
pub fn run(task: &TaskKind, rank: Rank) -> Result<Outcome> {
    let Rank { id, inputs, output, checkpoints, open, report } = rank;
    mmt_train::Rank { seat: id, inputs, output, checkpoints, open, report }.run(task)
}
