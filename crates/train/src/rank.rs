//! What a rank is given to run its part of a task.

use std::path::Path;

use mmt_spec::Trace;

use crate::{Checkpoints, Event, Inputs, OpenEngine, RankId};

/// One of the processes or threads that run a task together.
pub struct Rank<'a> {
    pub id: RankId,
    pub inputs: &'a Inputs,
    /// An empty folder, which rank 0 fills.
    pub output: &'a Path,
    pub checkpoints: Option<Checkpoints<'a>>,
    /// Only a stage is traced.
    pub trace: Option<Trace>,
    /// A task that only prepares data never calls it.
    pub open: OpenEngine<'a>,
    /// It may be called on more than one thread.
    pub report: &'a (dyn Fn(Event) + Sync),
}
