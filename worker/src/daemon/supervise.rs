//! One rank, from its launch to its last report.

use std::path::PathBuf;
use std::sync::Arc;

use mmt_artifacts::Lease;
use mmt_proto::rank_report::Body;
use mmt_proto::{Cause, Checkpoint, Empty, Failed, Finished, Launch};
use mmt_spec::files;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::assign::{Site, transient};
use super::orders::{Order, Orders};
use super::process::{Exit, attend, spawn};
use super::relay::{Relay, Reporter, json, shorten};
use crate::protocol::{self, FromRank, ToRank};

/// A checkpoint is dropped unpublished when this many newer ones wait behind it.
const MAX_BACKLOG: usize = 2;

/// Always ends with a last report, once the process is gone.
pub async fn supervise(site: Site, launch: Launch, orders: Orders, reporter: Reporter) {
    let last = run(site, launch, orders, &reporter).await;
    reporter.send(last.unwrap_or_else(Body::Failed));
}

async fn run(
    site: Site,
    launch: Launch,
    mut orders: Orders,
    reporter: &Reporter,
) -> Result<Body, Failed> {
    let (config, resumed) = (site.config.clone(), launch.resume.first().cloned());
    let mut assigning = std::pin::pin!(blocking(move || site.assign(launch)));
    let (assignment, lease) = loop {
        tokio::select! {
            biased;
            order = orders.next() => match order {
                Order::Stop => return Ok(Body::Stopped(Empty {})),
                Order::Kill => return Ok(Body::Killed(Empty {})),
                // They would hold this rank's contact, which it has yet to give.
                Order::Contacts(_) => {}
            },
            assigned = &mut assigning => break assigned?,
        }
    };
    let (output, lease) = (assignment.output.clone(), Arc::new(lease));

    let child = spawn(&config)?;
    let (checkpoints, written) = mpsc::unbounded_channel();
    let publishing = tokio::spawn(publish_checkpoints(lease.clone(), written, reporter.clone()));
    let mut relay = Relay::new(reporter.clone(), checkpoints, config.hang_timeout);
    let exit = attend(child, ToRank::Assign(Box::new(assignment)), orders, &mut relay).await;
    let (ending, last_words) = relay.finish();
    // Even a rank that crashed may have left a checkpoint worth having.
    publishing.await.map_err(transient)?;

    match (ending, exit) {
        (Some(FromRank::Done(outcome)), _) if reporter.rank == 0 => {
            let publish = move || lease.publish_output(&output).map_err(transient);
            let digest = blocking(publish).await?.digest(files::enters_digest);
            Ok(Body::Finished(Finished { digest, outcome_json: json(&outcome) }))
        }
        (Some(FromRank::Done(_)), _) => Ok(Body::Finished(Finished::default())),
        (Some(FromRank::Stopped), _) => Ok(Body::Stopped(Empty {})),
        (Some(FromRank::Failed { message, cause }), _) => Err(failure(&message, cause, resumed)),
        (_, Exit::Killed) => Ok(Body::Killed(Empty {})),
        (_, Exit::Own(status)) => {
            let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
            let first = format!("the rank's process ended with {status}");
            Err(Failed::new(Cause::Crash, [vec![first], last_words].concat().join("\n")))
        }
    }
}

/// `resumed` names the checkpoint that the rank was given.
fn failure(message: &str, cause: protocol::Cause, resumed: Option<String>) -> Failed {
    let failed = |cause| Failed::new(cause, shorten(message));
    match cause {
        protocol::Cause::LostPeer => failed(Cause::LostPeer),
        protocol::Cause::Transient => failed(Cause::Transient),
        protocol::Cause::DamagedCheckpoint => {
            Failed { damaged_inputs: Vec::from_iter(resumed), ..failed(Cause::Transient) }
        }
        protocol::Cause::Permanent => failed(Cause::Permanent),
        protocol::Cause::BadInput => failed(Cause::BadInput),
    }
}

/// Training goes on meanwhile. A checkpoint that is lost leaves the one before in force.
async fn publish_checkpoints(
    lease: Arc<Lease>,
    mut written: UnboundedReceiver<(u64, PathBuf)>,
    reporter: Reporter,
) {
    while let Some((step, path)) = written.recv().await {
        let (lease, backlog) = (lease.clone(), written.len());
        let published = blocking(move || {
            let published = if backlog < MAX_BACKLOG {
                lease.publish_checkpoint(&path, files::METRICS).map_err(transient)
            } else {
                Err(transient("the artifacts cannot keep up; raise `checkpoint.every`"))
            };
            // The disk may be full. If this fails too, nothing will ever read the folder.
            published.inspect_err(|_| _ = lease.discard(&path))
        });
        reporter.send(match published.await {
            Ok(folder) => Body::Checkpoint(Checkpoint { step, folder }),
            Err(Failed { message, .. }) => {
                Body::Log(format!("warning: no checkpoint at step {step}: {message}"))
            }
        });
    }
}

/// Keeps work on files off the thread that answers the coordinator.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failed> + Send + 'static,
) -> Result<T, Failed> {
    tokio::task::spawn_blocking(work).await.map_err(transient)?
}
