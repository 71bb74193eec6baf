//! The tasks of one job. Each is added when another first needs it.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::Path;

use indexmap::IndexSet;
use sha2::{Digest, Sha256};

use super::models::Scored;
use super::{Outline, PlannedStage};
use crate::problem::Under;
use crate::{Job, Parent, Problem, Role, SweepRound, Task, TaskKind};

/// The longest chain of tasks in which each needs the next.
const MAX_DEPTH: usize = 128;

/// A task's place in the draft.
pub(super) type Added = Result<usize, Problem>;

/// A hash that is equal for tasks that will have equal keys, and known before any has run.
pub(super) type Identity = [u8; 32];

/// Parents come before children.
#[derive(Default)]
pub(super) struct Draft(Vec<Drafted>);

pub(super) struct Drafted {
    pub task: Task,
    pub identity: Identity,
    /// Whether it, or any task before it in its line, computes on a device.
    pub follows_tensors: bool,
}

impl Deref for Draft {
    type Target = [Drafted];

    fn deref(&self) -> &[Drafted] {
        &self.0
    }
}

impl Draft {
    /// `job` is checked, and has its defaults. `sweep` is the one that chose its values, if any.
    pub fn of_job(job: &Job, sweep: &[SweepRound]) -> Result<(Self, Outline), Problem> {
        let (mut drafter, own) = Drafter::new(job, sweep);
        let mut outline = Outline { model: drafter.init(own)?, ..Outline::default() };
        let is_fine_tuned = job.active_stages().next().is_some() && !job.is_from_first_release();
        let before = job.evaluate.as_ref().filter(|settings| settings.before && is_fine_tuned);
        if let Some((settings, init)) = before.zip(outline.model) {
            outline.before = Some(drafter.evaluate(own, Scored::Init, settings, init)?);
        }
        for stage in job.active_stages() {
            let (name, train) = (stage.name.clone(), drafter.train(own, &stage.name)?);
            let evaluation = (stage.evaluate.as_ref())
                .map(|settings| drafter.evaluate(own, Scored::Stage(stage), settings, train))
                .transpose()?;
            outline.stages.push(PlannedStage { name, train, evaluation });
            outline.model = Some(train);
        }
        if let Some((settings, model)) = job.evaluate.as_ref().zip(outline.model) {
            outline.evaluation = Some(drafter.evaluate(own, Scored::Result, settings, model)?);
        }

        drafter.leaks(own, job.active_stages())?;
        // So a fault in a late round's data shows before the first is trained.
        if !job.is_from_first_release() {
            let ranking = sweep.iter().flat_map(|round| &round.validate.data);
            drafter.held_out(own, ranking.filter(|&name| job.data.contains_key(name)))?;
        }
        Ok((drafter.draft, outline))
    }

    /// The stages up to the round's, and the task that scores it, as the outline's evaluation.
    pub fn of_point(
        job: &Job,
        sweep: &[SweepRound],
        round: &SweepRound,
    ) -> Result<(Self, Outline), Problem> {
        let (mut drafter, own) = Drafter::new(job, sweep);
        let mut outline = Outline::default();
        for stage in job.active_stages().take(job.position(&round.stage)? + 1) {
            let (name, train) = (stage.name.clone(), drafter.train(own, &stage.name)?);
            outline.stages.push(PlannedStage { name, train, evaluation: None });
        }
        let model = drafter.train(own, &round.stage)?;
        outline.evaluation = Some(drafter.validate(own, round, model)?);
        Ok((drafter.draft, Outline { model: Some(model), ..outline }))
    }
}

/// The job whose names are meant: the one that is planned, or one that it builds on.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub job: &'a Job,
    /// The file of a job that the planned one builds on.
    pub file: Option<&'a Path>,
    /// The rounds of its sweep, whose validation data is held out too.
    pub sweep: &'a [SweepRound],
}

impl Scope<'_> {
    /// Puts a problem under `key` of this job.
    pub fn blame<T>(self, key: &[&str], result: Result<T, Problem>) -> Result<T, Problem> {
        let result = key.iter().rev().fold(result, Under::under);
        match self.file {
            Some(file) => result.under(file.display()).under("other_jobs"),
            None => result,
        }
    }

    fn name(self, own_name: &str) -> String {
        match self.file.and_then(Path::file_stem) {
            Some(stem) => format!("{}/{own_name}", stem.display()),
            None => own_name.into(),
        }
    }
}

pub(super) struct Drafter<'a> {
    pub root: &'a Job,
    draft: Draft,
    /// The tasks that [`Drafter::once`] has added.
    known: HashMap<(Option<&'a Path>, String), usize>,
    /// The tasks that wait for their parents, outermost first.
    open: IndexSet<(Option<&'a Path>, String)>,
}

impl<'a> Drafter<'a> {
    fn new(root: &'a Job, sweep: &'a [SweepRound]) -> (Self, Scope<'a>) {
        let (draft, known, open) = Default::default();
        (Self { root, draft, known, open }, Scope { job: root, file: None, sweep })
    }

    /// The task of that name. `describe` is called only the first time, and adds its parents.
    pub fn once(
        &mut self,
        scope: Scope<'a>,
        name: String,
        describe: impl FnOnce(&mut Self) -> Result<(TaskKind, Vec<(Role, usize)>), Problem>,
    ) -> Added {
        let key = (scope.file, name);
        if let Some(&place) = self.known.get(&key) {
            return Ok(place);
        }
        let (depth, is_new) = self.open.insert_full(key.clone());
        if !is_new {
            let circle = self.open[depth..].iter().chain([&key]);
            let names: Vec<_> =
                circle.map(|(file, name)| Scope { file: *file, ..scope }.name(name)).collect();
            let message = format!("tasks need each other in a circle: {}", names.join(" needs "));
            return scope.blame(&["data"], Err(Problem::new(message)));
        }
        if depth == MAX_DEPTH {
            return Err(Problem::new(format!("tasks build on each other over {MAX_DEPTH} deep")));
        }
        let (kind, parents) = describe(self)?;
        self.open.pop();
        let place = self.add(scope, &key.1, kind, parents);
        self.known.insert(key, place);
        Ok(place)
    }

    pub fn add(
        &mut self,
        scope: Scope,
        name: &str,
        kind: TaskKind,
        parents: Vec<(Role, usize)>,
    ) -> usize {
        let tasks = &mut self.draft.0;
        let lineage: Vec<_> =
            parents.iter().map(|(role, at)| (role, hex::encode(tasks[*at].identity))).collect();
        let described = serde_json::to_vec(&(&kind, lineage)).expect("a task is plain data");
        let follows_tensors =
            kind.uses_tensors() || parents.iter().any(|(_, at)| tasks[*at].follows_tensors);
        let parents = parents.into_iter().map(|(role, task)| Parent { role, task }).collect();
        tasks.push(Drafted {
            task: Task { name: scope.name(name), kind, parents },
            identity: Sha256::digest(described).into(),
            follows_tensors,
        });
        tasks.len() - 1
    }
}
