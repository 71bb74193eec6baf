//! One rank, from its launch to its last report.

use std::io::Write;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use mmt_artifacts::{Lease, is_unwritable, s3};
use mmt_proto::rank_report::Body;
use mmt_proto::{Cause, Empty, Failed, Finished, Launch};
use mmt_spec::files;
use tokio::sync::mpsc;

use super::assign::Session;
use super::failure::{in_rank, in_storage, transient};
use super::orders::{Order, Orders};
use super::process::{Exit, attend, spawn};
use super::relay::{Relay, Reporter, json};
use super::watchdog::Timeouts;
use super::{checkpoints, nccl};
use crate::protocol::{FromRank, ToRank};

const OUTAGE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long uploads may go on after an order to kill. The coordinator waits about as long.
const UPLOAD_GRACE: Duration = Duration::from_secs(5);
/// A disk that cannot take this much more counts as full.
const PROBE_BYTES: usize = 256 << 10;

/// Always ends with a last report, once the process is gone.
pub async fn supervise(session: Session, launch: Launch, orders: Orders, reporter: Reporter) {
    let last = tokio::select! {
        last = run(session.clone(), launch, orders, &reporter) => last,
        never = report_outages(&reporter) => match never {},
    };
    if last.as_ref().is_err_and(|failed| failed.cause() == Cause::StorageDown) {
        // The worker's own cache may be what fills its disk.
        tokio::task::spawn_blocking(move || session.config.storage.cache.clear()).await.ok();
    }
    reporter.send(last.unwrap_or_else(Body::Failed));
}

/// Tells the job's log why its files are not moving.
async fn report_outages(reporter: &Reporter) -> std::convert::Infallible {
    let mut was_out = false;
    loop {
        tokio::time::sleep(OUTAGE_CHECK_INTERVAL).await;
        let outage = s3::outage();
        if let Some(cause) = outage.as_ref().filter(|_| !was_out) {
            reporter.send(Body::Log(format!("warning: waiting for S3: {cause}")));
        }
        was_out = outage.is_some();
    }
}

async fn run(
    session: Session,
    launch: Launch,
    mut orders: Orders,
    reporter: &Reporter,
) -> Result<Body, Failed> {
    let (config, resumed) = (session.config.clone(), launch.resume.first().cloned());
    let assigner = session.clone();
    let mut assigning = pin!(blocking(move || assigner.assign(launch)));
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

    let mut setup = nccl::Setup::default();
    if assignment.gpu.is_some() && assignment.ranks > 1 {
        let settings = nccl::Settings::of_this_machine();
        setup = settings.setup(assignment.host, config.host.is_some()).map_err(transient)?;
    }
    let child = spawn(&config, &setup)?;
    let (checkpoints, written) = mpsc::unbounded_channel();
    let publishing = tokio::spawn(checkpoints::publish(lease.clone(), written, reporter.clone()));
    let timeouts = Timeouts { start: config.start_timeout, hang: config.hang_timeout };
    let mut relay = Relay::new(reporter.clone(), checkpoints, timeouts, setup.hides_info);
    let exit = attend(child, ToRank::Assign(Box::new(assignment)), &mut orders, &mut relay).await;
    let (ending, last_words) = relay.finish();
    let (is_first_rank, was_killed) = (reporter.rank == 0, matches!(exit, Exit::Killed));

    let concluding = async {
        // Even a rank that crashed may have left a checkpoint worth having.
        publishing.await.map_err(transient)?;
        blocking(move || {
            let conclude = || match (ending, exit) {
                (Some(FromRank::Done(outcome)), _) if is_first_rank => {
                    let manifest = lease.publish_output(&output).map_err(in_storage)?;
                    let digest = manifest.digest(files::enters_digest);
                    Ok(Body::Finished(Finished { digest, outcome_json: json(&outcome) }))
                }
                (Some(FromRank::Done(_)), _) => Ok(Body::Finished(Finished::default())),
                (Some(FromRank::Stopped), _) => Ok(Body::Stopped(Empty {})),
                (Some(FromRank::Failed { message, cause, peer }), _) => {
                    let peer = peer.map(|rank| rank as u32);
                    Err(Failed { peer, ..in_rank(&message, cause, resumed) })
                }
                (_, Exit::Killed) => Ok(Body::Killed(Empty {})),
                (_, Exit::Own(status)) => {
                    let how = status.map_or_else(|error| error.to_string(), |it| it.to_string());
                    let first = format!("the rank's process ended with {how}");
                    Err(Failed::new(Cause::Crash, [vec![first], last_words].concat().join("\n")))
                }
            };
            conclude().map_err(|failed| {
                blame_storage(&session, &lease, is_first_rank.then_some(&*output), failed)
            })
        })
        .await
    };
    // An upload may be waiting for S3, which must not hold up a job that is cancelled.
    let killing = async {
        if !was_killed {
            orders.killed().await;
        }
        tokio::time::sleep(UPLOAD_GRACE).await;
    };
    tokio::select! {
        last = concluding => last,
        () = killing => Ok(Body::Killed(Empty {})),
    }
}

/// A store that has vanished or a full disk shows in a rank in many ways, even as bad input or as a
/// damaged checkpoint. So after any failure the worker looks for itself. Only rank 0 has an `output`.
fn blame_storage(
    session: &Session,
    lease: &Lease,
    output: Option<&Path>,
    failed: Failed,
) -> Failed {
    if let Err(error) = session.store() {
        return in_storage(error);
    }
    let Some(output) = output else { return failed };
    let probe = tempfile::tempfile_in(output)
        .and_then(|mut file| file.write_all(&vec![1; PROBE_BYTES]).and_then(|()| file.sync_data()));
    let failed = match probe {
        Err(error) if is_unwritable(&error) && failed.cause() != Cause::StorageDown => {
            let message = format!("{}: {error}, and {}", output.display(), failed.message);
            Failed::new(Cause::StorageDown, message)
        }
        _ => failed,
    };
    if failed.cause() == Cause::StorageDown {
        // Each try would otherwise leave more on the disk.
        lease.discard(output).ok();
    }
    failed
}

/// Keeps work on files off the thread that answers the coordinator.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failed> + Send + 'static,
) -> Result<T, Failed> {
    tokio::task::spawn_blocking(work).await.map_err(transient)?
}
