//! The two gRPC services: `Jobs` for users, and `Cluster` for workers.

mod cluster;
mod download;
mod jobs;

use crate::hub::Hub;

#[derive(Clone)]
pub struct Service {
    pub hub: Hub,
    pub artifacts: mmt_artifacts::Store,
    /// How long a worker may stay silent.
    pub worker_timeout: std::time::Duration,
}
