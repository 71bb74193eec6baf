//! The two gRPC services: `Jobs` for users, and `Cluster` for workers.

mod backup;
mod cluster;
mod download;
mod follow;
mod gc;
mod jobs;
mod probe;
mod results;
mod suspects;

use tonic::Status;

pub use self::backup::remove_unsent_copies;
use crate::artifacts::Artifacts;
use crate::event_loop::Handle;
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
}

impl Service {
    pub async fn find(&self, text: &str) -> Result<JobId, Status> {
        let id = text.parse().ok();
        let found = self.event_loop.read(move |state| Ok(id.filter(|&id| state.has(id)))).await?;
        found.ok_or_else(|| {
            Status::not_found(format!(
                "there is no job {}; `mmtctl status` lists them",
                quote(text)
            ))
        })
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
