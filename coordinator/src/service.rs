//! The two gRPC services: `Jobs` for users, and `Cluster` for workers.

mod backup;
mod cluster;
mod delete;
mod download;
mod find;
mod follow;
mod gc;
mod jobs;
mod labels;
mod probe;
mod questions;
mod results;
mod submit;
mod suspects;
mod tokens;
mod uploads;

use mmt_proto::TokenRole;
use tonic::Status;

pub use self::backup::remove_unsent_copies;
use self::questions::Questions;
pub use self::uploads::Uploads;
use crate::artifacts::Artifacts;
use crate::event_loop::Handle;
use crate::people::{People, Person};
use crate::reserve::Reserve;
use crate::scheduler::{Job, JobId};

/// The way to the client of a call that streams its answer.
type Sink<T> = tokio::sync::mpsc::Sender<Result<T, Status>>;

#[derive(Clone)]
pub struct Service {
    pub event_loop: Handle,
    pub artifacts: Artifacts,
    pub state_folder: std::path::PathBuf,
    pub reserve: Reserve,
    /// How long a worker may stay silent.
    pub worker_timeout: std::time::Duration,
    pub people: People,
    pub uploads: Uploads,
    pub questions: Questions,
}

impl Service {
    pub async fn find(&self, text: &str) -> Result<JobId, Status> {
        let id = text.parse().ok();
        let is_there = self
            .event_loop
            .read(move |state| id.map_or(Ok(false), |id| state.store.has(id)))
            .await?;
        id.filter(|_| is_there).ok_or_else(|| {
            Status::not_found(format!(
                "there is no job {}; `mmtctl status` lists them",
                quote(text)
            ))
        })
    }

    /// Finds a job that this person may change.
    async fn find_own(&self, person: &Person, text: &str) -> Result<JobId, Status> {
        let id = self.find(text).await?;
        let owner = self.event_loop.read(move |state| Ok(state.store.record(id)?.owner)).await?;
        if owner == person.name || person.role() == TokenRole::Administer {
            return Ok(id);
        }
        let message =
            format!("{id} belongs to {owner}; only they or an administrator can change it");
        Err(Status::permission_denied(message))
    }
}

pub fn quote(text: &str) -> String {
    format!("{:?}", text.chars().take(64).collect::<String>())
}

/// Reads a job from the store, and fails if its files are gone.
pub async fn restore(event_loop: &Handle, id: JobId) -> Result<Job, Status> {
    let (job, record) = event_loop.read(move |state| state.store.job(id)).await?;
    if record.discarded {
        let message = format!("the files of {id} were discarded by `gc`; submit it again");
        return Err(Status::failed_precondition(message));
    }
    let restored = blocking(move || Job::restore(job, record)).await?;
    restored.map_err(|error| Status::internal(format!("cannot read {id}: {error:#}")))
}

fn internal(error: impl std::fmt::Display) -> Status {
    Status::internal(format!("{error:#}"))
}

/// Keeps long work, such as planning a sweep, off the thread that serves the network.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(internal)
}
