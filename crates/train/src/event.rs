//! What a rank reports while it works.

use std::path::PathBuf;

use mmt_spec::{StepMetrics, Validation};

use crate::Timing;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A stage counts its steps, and a translation its turns.
    Progress {
        done: u64,
        total: u64,
    },
    Step(StepMetrics),
    /// Each rank of several sends these.
    Timing(Timing),
    Validation(Validation),
    /// The folder is complete.
    Checkpoint {
        step: u64,
        folder: PathBuf,
    },
    Log(String),
}
