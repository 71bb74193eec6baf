//! The folder in which `--local` keeps its coordinator's state.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use mmt_proto::{Bearer, Connection, JobsClient, state_files};

use crate::failure::{Failure, Result};

/// This file is locked by the `mmtctl` whose coordinator runs here.
const LOCK: &str = "local.lock";
/// The id of the latest `--local` job.
const LAST_JOB: &str = "local.job";
const OUTPUTS: &str = "outputs";

#[derive(Clone)]
pub struct StateFolder(PathBuf);

impl StateFolder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Where a job's files go without `--output`.
    pub fn output(&self, job: &str) -> PathBuf {
        self.0.join(OUTPUTS).join(job)
    }

    /// Where the daemons' logs go.
    pub fn logs(&self) -> PathBuf {
        self.0.join("daemons")
    }

    pub fn has_jobs(&self) -> bool {
        self.last_job().is_some()
    }

    pub fn last_job(&self) -> Option<String> {
        fs::read_to_string(self.0.join(LAST_JOB)).ok().filter(|id| !id.is_empty())
    }

    pub fn set_last_job(&self, id: &str) -> Result {
        fs::write(self.0.join(LAST_JOB), id).map_err(Failure::cannot(format!("write in {self}")))
    }

    /// Takes the folder, unless another `mmtctl` has it, and closes it to other users.
    pub fn try_lock(&self) -> Result<Option<File>> {
        mmt_artifacts::make_private(&self.0, &[])
            .and_then(|()| mmt_artifacts::make_private(&self.logs(), &[]))
            .and_then(|()| mmt_artifacts::make_private(&self.0.join(OUTPUTS), &[]))
            .map_err(Failure::cannot(format!("write in {self}")))?;
        let file =
            File::create(self.0.join(LOCK)).map_err(Failure::cannot(format!("write in {self}")))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Failure::cannot(format!("lock {self}"))(error)),
        }
    }

    /// An earlier coordinator's port may be another program's by now, which must not get a token.
    pub fn forget_address(&self) {
        let _ = fs::remove_file(self.0.join(state_files::ADDRESS));
    }

    pub fn address(&self) -> Result<String> {
        let address = fs::read_to_string(self.0.join(state_files::ADDRESS))
            .map_err(Failure::cannot(format!("find the coordinator of {self}")))?;
        Ok(address.trim().to_owned())
    }

    pub async fn connect(&self) -> Result<JobsClient> {
        let token = Bearer::from_file(&self.0.join(state_files::USER_TOKEN))?;
        Ok(Connection::open(&self.address()?, token).await?.jobs())
    }
}

impl fmt::Display for StateFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
