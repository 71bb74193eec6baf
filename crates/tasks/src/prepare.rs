//! Prepares a job's data in this process, for benchmarks and tests.

use std::fs;
use std::path::Path;

use mmt_spec::{Plan, Task, files};
use mmt_train::{Error, Inputs, Result, disk};
use sha2::{Digest, Sha256};

use crate::dispatch::run_data;

/// Runs the plan's tasks that need no trained model, and gives `task`'s inputs from among them. The
/// outputs stay in `work`, named by what they came from, and later calls reuse them.
pub fn prepare(plan: &Plan, task: &Task, work: &Path) -> Result<Inputs> {
    fs::create_dir_all(work).map_err(Error::io(work))?;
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
    if task.kind.is_fingerprint() || !work.join(&key).exists() {
        run_data(&task.kind, &inputs(task, keys, work), draft.path(), &|_| {})?;
    }
    if task.kind.is_fingerprint() {
        key = hex::encode(Sha256::digest(disk::read(&draft.path().join(files::FINGERPRINT))?));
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
