//! What a rank is given, and what it reports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use mmt_corpus::{Corpus, tasks};
use mmt_spec::{Outcome, Role, StepMetrics, TaskKind, Validation};

use crate::{Checkpoints, Error, OpenEngine, Result, Seat, evaluate, stage};

/// The output folders of a task's parents.
pub type Inputs = BTreeMap<Role, PathBuf>;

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
    /// In steps of a stage, or in turns of an evaluation.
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
        let Self { inputs, output, report, .. } = self;
        let log = |line| {
            report(Event::Log(line));
            Outcome::default()
        };
        let mut outcome = match task {
            TaskKind::Fingerprint(task) => log(tasks::fingerprint(task, output)?),
            TaskKind::Vocabulary(task) => log(tasks::vocabulary(task, inputs, output)?),
            TaskKind::Corpus(task) => log(tasks::corpus(task, inputs, output)?),
            TaskKind::Train(task) => stage::train(task, self)?,
            TaskKind::Evaluate(task) => evaluate::evaluate(task, self)?,
        };
        // A resumed stage has put in the time that its checkpoint's steps took.
        outcome.seconds += start.elapsed().as_secs_f64();
        Ok(outcome)
    }
}

pub(crate) fn input(inputs: &Inputs, role: Role) -> Result<&Path> {
    let folder = inputs.get(&role).map(PathBuf::as_path);
    folder.ok_or_else(|| Error::Invalid(format!("the task was not given its input {role}")))
}

pub(crate) fn open_corpus(inputs: &Inputs, name: &str) -> Result<Corpus> {
    Ok(Corpus::open(input(inputs, Role::Corpus(name.to_owned()))?)?)
}

pub(crate) fn open_corpora(inputs: &Inputs, names: &[String]) -> Result<Vec<Corpus>> {
    names.iter().map(|name| open_corpus(inputs, name)).collect()
}
