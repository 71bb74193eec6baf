//! Finds what is wrong with a job's data in seconds, as far as this machine sees the files.

mod references;

mod contents;

use std::collections::{BTreeSet, HashMap};

use mmt_spec::{
    MODEL_FILES, Objective, Plan, Role, Source, Task, TaskKind, Turns, hub_name, job_id,
};

use self::contents::{Contents, Need};
use crate::failure::{Failure, Result};
use crate::terminal::{note, printable};

/// What it means that a file cannot be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Unseen {
    Missing,
    /// Missing, unless the user says that only the workers see it.
    PerhapsRemote,
    Remote,
}

pub fn check(plan: &Plan, meaning: Unseen) -> Result {
    let folders = plan.saved_models().filter(|model| hub_name(model).or(job_id(model)).is_none());
    let of_models = folders.flat_map(|folder| MODEL_FILES.map(|name| folder.join(name)));
    let paths: BTreeSet<_> =
        plan.sources().flat_map(Source::paths).cloned().chain(of_models).collect();
    let unseen: Vec<_> =
        paths.iter().filter_map(|path| Some((path, mmt_dialogue::expand(path).err()?))).collect();
    if meaning == Unseen::Remote {
        unseen.iter().for_each(|(_, error)| warn(&format!("not checked: {error}")));
    } else if !unseen.is_empty() {
        let mut lines: Vec<_> = unseen.iter().map(|(_, error)| error.to_string()).collect();
        lines.push("Relative paths start at the job file, or at --data-dir.".into());
        if meaning == Unseen::PerhapsRemote {
            lines.push("If only the workers see the data, add --remote-data.".into());
        }
        return Err(Failure::Input(lines.join("\n")));
    }

    let mut corpora = Corpora::default();
    for (place, task) in plan.tasks().iter().enumerate() {
        match &task.kind {
            TaskKind::Corpus(corpus) => {
                let mut paths = corpus.sources.iter().flat_map(Source::paths);
                if paths.all(|path| unseen.iter().all(|(other, _)| path != *other)) {
                    let contents = Contents::read(corpus)?;
                    let pool = [(&*corpus.name, Some(&contents))];
                    judge(&format!("data.{}", corpus.name), Need::Text, &pool)?;
                    references::check(corpus)?;
                    corpora.0.insert(place, contents);
                }
            }
            _ => corpora.serve(task)?,
        }
    }
    Ok(())
}

/// Refuses a missing reference in the validation and test files that can be read from here. All
/// other faults are left to the workers, whose view of the files may differ.
pub fn check_references(plan: &Plan) -> Result {
    let is_local = |source: &Source| source.paths().all(|path| path.is_absolute());
    plan.tasks().iter().try_for_each(|task| match &task.kind {
        TaskKind::Corpus(corpus)
            if corpus.sources.iter().all(is_local)
                && references::are_missing(corpus).is_ok_and(|are_missing| are_missing) =>
        {
            references::check(corpus)
        }
        _ => Ok(()),
    })
}

/// The corpora that could be read, by the place of their task.
#[derive(Default)]
struct Corpora(HashMap<usize, Contents>);

impl Corpora {
    fn serve(&self, task: &Task) -> Result {
        let scored = Need::Samples(Objective::Translate { turns: Turns::Spoken });
        let held_out = |user: &str, need, names: &[String]| {
            let pool = self.pool(task, Role::HeldOut, names);
            pool.chunks(1).try_for_each(|corpus| judge(user, need, corpus))
        };
        match &task.kind {
            TaskKind::Train(train) => {
                for loss in &train.losses {
                    let user = format!("stages.{}.losses.{}", train.stage, loss.name);
                    let pool = self.pool(task, Role::Corpus, &loss.data);
                    judge(&user, Need::Samples(loss.objective), &pool)?;
                }
                let user = format!("stages.{}.validate", train.stage);
                train
                    .validate
                    .iter()
                    .try_for_each(|validate| held_out(&user, scored, &validate.data))
            }
            TaskKind::Validate(validate) => held_out("sweep", scored, &validate.settings.data),
            TaskKind::Evaluate(evaluate) => {
                held_out("evaluate", Need::Sources, &evaluate.settings.data)
            }
            _ => Ok(()),
        }
    }

    fn pool<'a>(
        &'a self,
        task: &Task,
        role: fn(String) -> Role,
        names: &'a [String],
    ) -> Vec<Member<'a>> {
        let contents = |name: &String| {
            let parent = task.parents.iter().find(|parent| parent.role == role(name.clone()))?;
            self.0.get(&parent.task)
        };
        names.iter().map(|name| (&**name, contents(name))).collect()
    }
}

/// A corpus's name, and what it holds if that is known.
type Member<'a> = (&'a str, Option<&'a Contents>);

/// It is an error if no corpus of the pool can meet the need. Any lesser lack is a warning.
fn judge(user: &str, need: Need, pool: &[Member]) -> Result {
    let (mut lacks, mut is_certain) = (Vec::new(), true);
    for (name, contents) in pool {
        let Some((contents, what)) = contents.and_then(|held| Some((held, held.lack(need)?)))
        else {
            is_certain = false;
            continue;
        };
        is_certain &= contents.is_whole;
        let part = if contents.is_whole { "" } else { "the start of " };
        lacks.push(format!("{part}`{name}` has no {what}"));
    }
    let message = format!("{user}: {}", lacks.join("; "));
    match (lacks.is_empty(), is_certain) {
        (true, _) => {}
        (false, true) => return Err(Failure::Input(message)),
        (false, false) => warn(&message),
    }
    Ok(())
}

fn warn(message: &str) {
    note(format!("warning: {}", printable(message)));
}
