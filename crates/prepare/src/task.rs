//! What all the tasks share: how they find their inputs, and what they report.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mmt_corpus::Corpus;
use mmt_dialogue::{Error, Result};
use mmt_spec::{Outcome, Role};

/// The output folders of a task's parents.
pub(crate) type Inputs = BTreeMap<Role, PathBuf>;

/// What a task reports when it ends.
#[derive(Debug)]
pub struct Done {
    /// Lines for the job's log.
    pub log: Vec<String>,
    pub outcome: Outcome,
}

impl Done {
    pub(crate) fn logging(line: String) -> Self {
        Self { log: vec![line], outcome: Outcome::default() }
    }
}

pub(crate) fn input(inputs: &Inputs, role: Role) -> Result<&Path> {
    let folder = inputs.get(&role).map(PathBuf::as_path);
    folder.ok_or_else(|| Error::invalid(format_args!("the task was not given its input {role}")))
}

pub(crate) fn open(inputs: &Inputs, role: Role) -> Result<Corpus> {
    Corpus::open(input(inputs, role)?)
}

pub(crate) fn open_held_out(inputs: &Inputs, names: &[String]) -> Result<Vec<Corpus>> {
    names.iter().map(|name| open(inputs, Role::HeldOut(name.clone()))).collect()
}
