//! One rank's process, from its launch to its last report.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use mmt_artifacts::{Manifest, Store};
use mmt_proto::rank_report::Body;
use mmt_proto::{Cause, Checkpoint, Empty, Failed, Finished, Launch};
use mmt_spec::{Outcome, files};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::MissedTickBehavior;

use super::assign::{Site, transient};
use super::gpus::DEVICE_ORDER;
use super::relay::{Line, Relay, Reporter, json, read_lines, shorten};
use crate::protocol::{FromRank, ToRank};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How long a rank may live after its last message. NCCL can hang while it shuts down.
const EXIT_GRACE: Duration = Duration::from_secs(3);

pub enum Order {
    Contacts(Vec<String>),
    Kill,
}

/// Always ends with a last report, once the process is gone.
pub async fn supervise(
    site: Site,
    launch: Launch,
    orders: UnboundedReceiver<Order>,
    reporter: Reporter,
) {
    let last = run(site, launch, orders, &reporter).await;
    reporter.send(last.unwrap_or_else(Body::Failed));
}

async fn run(
    site: Site,
    launch: Launch,
    orders: UnboundedReceiver<Order>,
    reporter: &Reporter,
) -> Result<Body, Failed> {
    let assigning = site.clone();
    let (assignment, warnings) = blocking(move || assigning.assign(launch)).await?;
    warnings.into_iter().for_each(|warning| reporter.send(Body::Log(warning)));
    let output = assignment.output.clone();

    let child = spawn(&site)?;
    let (checkpoints, unsealed) = mpsc::unbounded_channel();
    let sealing = tokio::spawn(seal_checkpoints(site.artifacts, unsealed, reporter.clone()));
    let mut relay = Relay::new(reporter.clone(), checkpoints);
    let exit = attend(child, ToRank::Assign(Box::new(assignment)), orders, &mut relay).await;
    let (ending, last_words) = relay.finish();
    // Even a rank that crashed may have left a checkpoint worth having.
    sealing.await.map_err(transient)?;

    match (ending, exit) {
        (Some(FromRank::Done(outcome)), _) if reporter.rank == 0 => {
            blocking(move || seal_output(output, &outcome)).await.map(Body::Finished)
        }
        (Some(FromRank::Done(_)), _) => Ok(Body::Finished(Finished::default())),
        (Some(FromRank::Failed { message, permanent }), _) => {
            let cause = if permanent { Cause::Permanent } else { Cause::Transient };
            Err(Failed::new(cause, shorten(&message)))
        }
        (_, Exit::Killed) => Ok(Body::Killed(Empty {})),
        (_, Exit::Own(status)) => {
            let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
            let first = format!("the rank's process ended with {status}");
            Err(Failed::new(Cause::Crash, [vec![first], last_words].concat().join("\n")))
        }
    }
}

/// The rank inherits the environment, which is how NCCL is configured.
fn spawn(site: &Site) -> Result<Child, Failed> {
    let (program, arguments) = &site.config.rank_command;
    Command::new(program)
        .args(arguments)
        .envs([DEVICE_ORDER])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Ctrl-C in a terminal is for the daemon, and must not look like a rank's crash.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| transient(format!("cannot start {}: {error}", program.display())))
}

enum Exit {
    Killed,
    Own(std::io::Result<ExitStatus>),
}

/// Stays with the process until it is gone and all that it wrote is read.
async fn attend(
    mut child: Child,
    assignment: ToRank,
    mut orders: UnboundedReceiver<Order>,
    relay: &mut Relay,
) -> Exit {
    let (heard, mut lines) = mpsc::channel(64);
    read_lines(child.stdout.take().expect("it is piped"), Line::Stdout, heard.clone());
    read_lines(child.stderr.take().expect("it is piped"), Line::Stderr, heard);
    let (tell, told) = mpsc::unbounded_channel();
    tokio::spawn(write_lines(child.stdin.take().expect("it is piped"), told));
    tell.send(assignment).ok();

    let mut ticks = tokio::time::interval(PROGRESS_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut killed, mut introduced, mut ended_at) = (false, false, None);
    let status = loop {
        tokio::select! {
            status = child.wait() => break status,
            Some(line) = lines.recv() => relay.hear(line),
            order = orders.recv(), if !killed => match order {
                Some(Order::Contacts(contacts)) if !introduced => {
                    introduced = tell.send(ToRank::Contacts(contacts)).is_ok();
                }
                Some(Order::Contacts(_)) => {}
                Some(Order::Kill) | None => killed = child.start_kill().is_ok(),
            },
            now = ticks.tick() => {
                relay.report_progress();
                if relay.has_ended() && ended_at.get_or_insert(now).elapsed() > EXIT_GRACE {
                    child.start_kill().ok();
                }
            }
        }
    };
    // The pipes end with the process, unless it left a child of its own behind.
    let drain = async {
        while let Some(line) = lines.recv().await {
            relay.hear(line);
        }
    };
    tokio::time::timeout(EXIT_GRACE, drain).await.ok();
    if killed { Exit::Killed } else { Exit::Own(status) }
}

/// A task of its own, so that a rank that does not read cannot block its own killing.
async fn write_lines(mut stdin: ChildStdin, mut messages: UnboundedReceiver<ToRank>) {
    while let Some(message) = messages.recv().await {
        if stdin.write_all((json(&message) + "\n").as_bytes()).await.is_err() {
            return;
        }
    }
}

/// Training goes on meanwhile. A checkpoint that cannot be sealed leaves the one before in force.
async fn seal_checkpoints(
    artifacts: Store,
    mut unsealed: UnboundedReceiver<(u64, PathBuf)>,
    reporter: Reporter,
) {
    while let Some((step, path)) = unsealed.recv().await {
        let artifacts = artifacts.clone();
        let sealed = blocking(move || {
            let folder = artifacts.name_of(&path).map_err(transient)?;
            Manifest::seal(&path).map_err(transient)?;
            Ok(Body::Checkpoint(Checkpoint { step, folder }))
        });
        reporter.send(sealed.await.unwrap_or_else(|Failed { message, .. }| {
            Body::Log(format!("warning: the checkpoint at step {step} is lost: {message}"))
        }));
    }
}

fn seal_output(folder: PathBuf, outcome: &Outcome) -> Result<Finished, Failed> {
    let digest = Manifest::seal(&folder).map_err(transient)?.digest(files::enters_digest);
    Ok(Finished { digest, outcome_json: json(outcome) })
}

/// Keeps work on files off the thread that answers the coordinator.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failed> + Send + 'static,
) -> Result<T, Failed> {
    tokio::task::spawn_blocking(work).await.map_err(transient)?
}
