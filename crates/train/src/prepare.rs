//! Prepares a job's data in this process, for benchmarks and tests.

use std::fs;
use std::path::Path;

use mmt_corpus::tasks;
use mmt_spec::{Plan, Task, TaskKind, files};
use sha2::{Digest, Sha256};

use crate::{Error, Inputs, Result, stored};

/// Runs the plan's data tasks, and gives `task`'s inputs other than a model. The outputs stay in
/// `work`, named by what they were computed from, and later calls reuse them.
pub fn prepare(plan: &Plan, task: &Task, work: &Path) -> Result<Inputs> {
    stored::create_dir(work)?;
    let mut keys: Vec<String> = Vec::new();
    // Data tasks come first in a plan, so `keys` is indexed as its tasks are.
    for task in plan.tasks().iter().take_while(|task| !task.kind.uses_tensors()) {
        keys.push(run_once(task, &keys, work)?);
    }
    Ok(inputs(task, &keys, work))
}

/// Gives the name of the task's folder in `work`.
fn run_once(task: &Task, keys: &[String], work: &Path) -> Result<String> {
    let draft = tempfile::tempdir_in(work).map_err(Error::io(work))?;
    let parents: Vec<_> = task.parents.iter().map(|parent| &keys[parent.task]).collect();
    let mut key = task.key("", &parents, None);
    match &task.kind {
        TaskKind::Fingerprint(task) => {
            tasks::fingerprint(task, draft.path())?;
            key =
                hex::encode(Sha256::digest(stored::read(&draft.path().join(files::FINGERPRINT))?));
        }
        _ if work.join(&key).exists() => {}
        TaskKind::Vocabulary(how) => {
            tasks::vocabulary(how, &inputs(task, keys, work), draft.path())?;
        }
        TaskKind::Corpus(how) => {
            tasks::corpus(how, &inputs(task, keys, work), draft.path())?;
        }
        TaskKind::Train(_) | TaskKind::Evaluate(_) => unreachable!("not a data task"),
    }
    let folder = work.join(&key);
    match fs::rename(draft.path(), &folder) {
        Err(cause) if !folder.exists() => Err(Error::Io { path: folder, cause }),
        // If it was there already, it holds the same bytes.
        _ => Ok(key),
    }
}

fn inputs(task: &Task, keys: &[String], work: &Path) -> Inputs {
    let parents = task.parents.iter();
    parents
        .filter_map(|parent| Some((parent.role.clone(), work.join(keys.get(parent.task)?))))
        .collect()
}
