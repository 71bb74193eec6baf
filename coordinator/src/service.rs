//! The two gRPC services: `Jobs` for users, and `Cluster` for workers.

mod cluster;
mod download;
mod follow;
mod gc;
mod jobs;
mod results;

use tonic::Status;

use crate::hub::Hub;
use crate::scheduler::{Job, JobId};

#[derive(Clone)]
pub struct Service {
    pub hub: Hub,
    pub artifacts: mmt_artifacts::Store,
    /// How long a worker may stay silent.
    pub worker_timeout: std::time::Duration,
}

impl Service {
    pub async fn find(&self, text: &str) -> Result<JobId, Status> {
        let id = text.parse().ok();
        let found = self.hub.read(move |ledger| Ok(id.filter(|&id| ledger.has(id)))).await?;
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

/// A job out of the store, unless its files are gone.
pub async fn restore(hub: &Hub, id: JobId) -> Result<Job, Status> {
    let (job, record) = hub.read(move |ledger| ledger.store.job(id)).await?;
    if record.discarded {
        let message = format!("the files of {id} were discarded by `gc`; submit it again");
        return Err(Status::failed_precondition(message));
    }
    let restored = blocking(move || Job::restore(job, record)).await?;
    restored.map_err(|error| Status::internal(format!("cannot read {id}: {error:#}")))
}

/// Keeps long work, such as planning a sweep, off the thread that serves the network.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}
