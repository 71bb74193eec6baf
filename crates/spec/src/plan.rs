//! From a job to its tasks.

mod data;
mod draft;
mod export;
mod graph;
mod models;
mod sweep;

use std::path::Path;

use self::draft::Draft;
pub use self::export::ApartFromExport;
use self::graph::Graph;
pub use self::sweep::{Point, Round};
use crate::{Job, Problem, Source, Task, TaskKind, check};

/// A checked job and its tasks, parents before children. With a sweep it grows: see
/// [`Plan::decide`].
#[derive(Clone, Debug)]
pub struct Plan {
    job: Job,
    /// The job with no sweep but its winners so far, and with its defaults still open.
    base: Job,
    /// `base` with its defaults.
    result: Job,
    graph: Graph,
    outline: Outline,
    rounds: Vec<Round>,
}

/// A stage that runs, and the places of its tasks in [`Plan::tasks`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedStage {
    pub name: String,
    pub train: usize,
    /// The stage's own `evaluate`.
    pub evaluation: Option<usize>,
}

/// The places of the tasks whose outputs are a job's results.
#[derive(Clone, Debug, Default)]
struct Outline {
    stages: Vec<PlannedStage>,
    model: Option<usize>,
    before: Option<usize>,
    evaluation: Option<usize>,
}

impl Plan {
    /// Checks and plans a job that is being submitted.
    pub fn new(mut job: Job) -> Result<Self, Problem> {
        job.decontaminate.get_or_insert(true);
        job.other_jobs.values_mut().for_each(|other| _ = other.decontaminate.get_or_insert(true));
        settle_formats(&mut job);
        check::new_job(&job)?;
        Self::restore(job)
    }

    /// Plans a stored [`Plan::job`] again, with exactly the tasks that it had.
    ///
    /// A job that was stored before `decontaminate` existed leaves that key open. Its corpora are
    /// not compared with its held-out data, and its evaluations wait for no `Leaks` task. Its
    /// `init` is neither adapted nor scored.
    pub fn restore(job: Job) -> Result<Self, Problem> {
        check::job(&job)?;
        let base = Job { sweep: Vec::new(), ..job.clone() };
        let result = settled(base.clone())?;
        // A sweep's values may change the defaults, so such a job stays as it was written.
        let job = if job.sweep.is_empty() { result.clone() } else { job };
        let (graph, outline, rounds) = Default::default();
        let mut plan = Self { job, base, result, graph, outline, rounds };
        if plan.job.sweep.is_empty() { plan.add_result() } else { plan.begin_sweep() }?;
        Ok(plan)
    }

    fn add_result(&mut self) -> Result<(), Problem> {
        let (draft, outline) = Draft::of_job(&self.result, &self.job.sweep)?;
        let places = self.graph.absorb(&draft, |_| "")?;
        self.outline = outline.moved(&places);
        Ok(())
    }

    /// What was submitted. [`Plan::restore`] makes the same plan of it.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The job with every default filled in, and in place of a sweep its winners so far.
    pub fn result(&self) -> &Job {
        &self.result
    }

    /// The data that needs no model comes first, so that a bad file fails the job before any
    /// training. A corpus that nothing uses has no task.
    pub fn tasks(&self) -> &[Task] {
        self.graph.tasks()
    }

    /// The sources whose files the tasks read.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.tasks().iter().flat_map(|task| match &task.kind {
            TaskKind::Fingerprint(fingerprint) => &fingerprint.sources[..],
            _ => &[],
        })
    }

    /// The saved models that the tasks read, each a folder, a job's id or an `hf:` name.
    pub fn saved_models(&self) -> impl Iterator<Item = &Path> {
        self.tasks().iter().filter_map(|task| match &task.kind {
            TaskKind::HashModel(model) => Some(model.folder.as_path()),
            _ => None,
        })
    }

    /// The stages that run. While a sweep is open, these are the ones that all its points share.
    pub fn stages(&self) -> &[PlannedStage] {
        &self.outline.stages
    }

    /// The place of the task whose model is the job's result. None while a sweep is open.
    pub fn model(&self) -> Option<usize> {
        self.outline.model
    }

    /// The place of the task that copies the model under `init`.
    pub fn init(&self) -> Option<usize> {
        self.tasks().iter().position(|task| task.name == "init")
    }

    /// The place of the task that scores the model under `init`, before any training.
    pub fn evaluation_before(&self) -> Option<usize> {
        self.outline.before
    }

    /// The place of the job's own `evaluate`.
    pub fn evaluation(&self) -> Option<usize> {
        self.outline.evaluation
    }
}

/// The job, checked and with its defaults.
fn settled(mut job: Job) -> Result<Job, Problem> {
    settle_formats(&mut job);
    check::job(&job)?;
    job.fill_defaults();
    Ok(job)
}

impl Outline {
    /// Replaces a draft's places with the graph's.
    fn moved(self, places: &[usize]) -> Self {
        let moved = |place: usize| places[place];
        let stages = self.stages.into_iter().map(|stage| PlannedStage {
            name: stage.name,
            train: moved(stage.train),
            evaluation: stage.evaluation.map(moved),
        });
        let (model, evaluation) = (self.model.map(moved), self.evaluation.map(moved));
        Self { stages: stages.collect(), model, before: self.before.map(moved), evaluation }
    }
}

fn settle_formats(job: &mut Job) {
    job.data.values_mut().flatten().for_each(Source::settle_format);
    job.other_jobs.values_mut().for_each(settle_formats);
}
