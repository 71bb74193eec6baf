//! Copies that a process reads in place of files which are on another machine.
//!
//! A rank runs one task, so the list is the process's own. Messages and fingerprints go on naming
//! the user's paths, and a task's key does not depend on how its files reached the worker.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

static STAND_INS: OnceLock<Vec<StandIn>> = OnceLock::new();

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StandIn {
    /// The path or the pattern in the job.
    pub written: PathBuf,
    /// One file that it means.
    pub path: PathBuf,
    pub copy: PathBuf,
}

/// Has every reader in this process open the copies from now on. Only the first call counts.
pub fn use_stand_ins(stand_ins: Vec<StandIn>) {
    STAND_INS.get_or_init(|| stand_ins);
}

fn all() -> impl Iterator<Item = &'static StandIn> {
    STAND_INS.get().into_iter().flatten()
}

pub fn has_stand_in(path: &Path) -> bool {
    all().any(|it| it.path == path)
}

/// The files that a pattern meant on the user's machine, if they have stand-ins.
pub(crate) fn matches(pattern: &Path) -> Vec<PathBuf> {
    all().filter(|it| it.written == pattern).map(|it| it.path.clone()).collect()
}

/// Where to read a file. Nobody has checked what this machine has under a pattern that has
/// stand-ins, so that is never read.
pub(crate) fn locate(path: &Path) -> io::Result<&Path> {
    match all().find(|it| it.path == path) {
        Some(stand_in) => Ok(&stand_in.copy),
        None if all().any(|it| it.written == path) => Err(io::ErrorKind::NotFound.into()),
        None => Ok(path),
    }
}
