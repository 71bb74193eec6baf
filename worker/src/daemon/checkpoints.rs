//! Publishes a rank's checkpoints while it goes on training.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use mmt_artifacts::Lease;
use mmt_proto::Checkpoint;
use mmt_proto::rank_report::Body;
use mmt_spec::files;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinSet, spawn_blocking};

use super::relay::Reporter;

/// When more checkpoints than this are waiting, the oldest is dropped. So an outage of S3 does not
/// fill the worker's disk.
const MAX_WAITING: usize = 2;

/// Returns once the rank has ended and its last checkpoint is dealt with. A checkpoint that is lost
/// leaves the one before in force.
pub async fn publish(
    lease: Arc<Lease>,
    mut written: UnboundedReceiver<(u64, PathBuf)>,
    reporter: Reporter,
) {
    let (mut waiting, mut publishing) = (VecDeque::new(), JoinSet::new());
    loop {
        tokio::select! {
            Some(checkpoint) = written.recv() => waiting.push_back(checkpoint),
            Some(Ok(report)) = publishing.join_next() => reporter.send(report),
            else => return,
        }
        if publishing.is_empty()
            && let Some((step, path)) = waiting.pop_front()
        {
            let lease = lease.clone();
            publishing.spawn_blocking(move || {
                match lease.publish_checkpoint(&path, files::METRICS) {
                    Ok(folder) => Body::Checkpoint(Checkpoint { step, folder }),
                    Err(error) => {
                        // The disk may be full. If this fails too, nothing will ever read the folder.
                        lease.discard(&path).ok();
                        lost(step, error)
                    }
                }
            });
        }
        if waiting.len() > MAX_WAITING
            && let Some((step, path)) = waiting.pop_front()
        {
            let lease = lease.clone();
            spawn_blocking(move || lease.discard(&path)).await.ok();
            reporter.send(lost(step, "the artifacts cannot keep up; raise `checkpoint.every`"));
        }
    }
}

fn lost(step: u64, cause: impl std::fmt::Display) -> Body {
    Body::Log(format!("warning: no checkpoint at step {step}: {cause}"))
}
