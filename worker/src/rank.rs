//! The rank process, which runs one task and speaks [`crate::protocol`] with its daemon.

mod fault;
mod pulse;
mod watched;

use std::io::{self, Write};
use std::process::{self, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use mmt_artifacts::s3;
use mmt_ops::Peers;
use mmt_spec::{DeviceKind, Execution, Outcome, Precision, TaskKind};
use mmt_tasks::{Rank, RankId};
use mmt_train::{Checkpoints, Error, Event, OpenEngine, Rendezvous, Result, TreeCollective};
use nix::sys::signal::{SigSet, Signal};

use crate::protocol::{Assignment, Cause, FromRank, ToRank};
use fault::Fault;
use watched::{HAS_STEPPED, watched};

static STOP: AtomicBool = AtomicBool::new(false);

/// Run the task that a worker writes to standard input
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> ExitCode {
    stop_on_signals();
    s3::wait_out_outages();
    let daemon = listen();
    let result = match daemon.recv() {
        Ok(ToRank::Assign(assignment)) => perform(&assignment, &daemon),
        _ => Err(out_of_turn()),
    };
    let last = result.map(Box::new).map_or_else(ending, FromRank::Done);
    send(&last);
    if matches!(last, FromRank::Failed { .. }) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn ending(error: Error) -> FromRank {
    let cause = match &error {
        Error::Stopped => return FromRank::Stopped,
        // The peer had not taken a step, so it stopped at once.
        Error::Engine(mmt_ops::Error::Peer(_)) if STOP.load(Ordering::Relaxed) => {
            return FromRank::Stopped;
        }
        Error::Engine(mmt_ops::Error::Peer(_)) => Cause::LostPeer,
        Error::DamagedCheckpoint(_) => Cause::DamagedCheckpoint,
        _ if is_storage_down(&error) => Cause::StorageDown,
        _ if error.is_bad_input() => Cause::BadInput,
        _ if error.is_permanent() => Cause::Permanent,
        _ => Cause::Transient,
    };
    FromRank::Failed { message: error.to_string(), cause }
}

fn is_storage_down(error: &Error) -> bool {
    match error {
        Error::Io { cause, .. } | Error::Data(mmt_dialogue::Error::Io { cause, .. }) => {
            mmt_artifacts::is_unwritable(cause) || cause.kind() == s3::OUTAGE
        }
        _ => false,
    }
}

fn perform(assignment: &Assignment, daemon: &Receiver<ToRank>) -> Result<Outcome> {
    pulse::start(assignment.hang_timeout);
    let open = match assignment.execution {
        Some(execution) if execution.device == DeviceKind::Cuda => {
            join_gpus(assignment, execution, daemon)?
        }
        execution => {
            let kernels = execution.map(|execution| execution.kernels).unwrap_or_default();
            let precision = execution.map_or(Precision::F32, |execution| execution.precision);
            mmt_train::on_cpu(kernels, precision, join_cpus(assignment, daemon)?)
        }
    };
    let rank = Rank {
        id: RankId { rank: assignment.rank, ranks: assignment.ranks },
        inputs: &assignment.inputs,
        output: &assignment.output,
        checkpoints: Some(Checkpoints {
            every: assignment.checkpoint.every,
            folder: &assignment.checkpoints,
            resume: assignment.resume.as_deref(),
            stop: &STOP,
        }),
        open: watched(open, assignment.gpu.is_some(), Fault::take(&assignment.kind)?),
        report: &|event| {
            if !matches!(event, Event::Log(_)) {
                pulse::advance();
            }
            send(&message(event));
        },
    };
    mmt_train::with_threads(assignment.threads, || mmt_tasks::run(&assignment.kind, rank))
}

fn join_cpus(assignment: &Assignment, daemon: &Receiver<ToRank>) -> Result<TreeCollective> {
    let shards = if let TaskKind::Train(task) = &assignment.kind { task.shards } else { 1 };
    if assignment.ranks == 1 {
        return Ok(TreeCollective::alone(shards));
    }
    let rendezvous = Rendezvous::listen(assignment.host)?;
    let contacts = swap_contacts(rendezvous.address().to_string(), daemon)?;
    let addresses: Result<Vec<_>, _> = contacts.iter().map(|contact| contact.parse()).collect();
    let addresses = addresses.map_err(|_| Error::Invalid(format!("bad addresses {contacts:?}")))?;
    Ok(rendezvous.meet(assignment.rank, &addresses, &assignment.secret, shards)?)
}

fn join_gpus(
    assignment: &Assignment,
    execution: Execution,
    daemon: &Receiver<ToRank>,
) -> Result<OpenEngine<'static>> {
    let Assignment { rank, ranks, gpu, graphs, .. } = *assignment;
    let ordinal = gpu.ok_or_else(|| Error::Invalid("a task on CUDA was given no GPU".into()))?;
    let mut peers = None;
    if ranks > 1 {
        let own = if rank == 0 { mmt_ops::nccl_id()? } else { String::new() };
        let id = swap_contacts(own, daemon)?.into_iter().next().ok_or_else(out_of_turn)?;
        peers = Some(Peers { id, rank, ranks });
    }
    Ok(mmt_train::on_gpu(execution, ordinal, graphs, peers))
}

/// Gives every rank's contact.
fn swap_contacts(own: String, daemon: &Receiver<ToRank>) -> Result<Vec<String>> {
    send(&FromRank::Contact(own));
    match daemon.recv() {
        Ok(ToRank::Contacts(contacts)) => Ok(contacts),
        _ => Err(out_of_turn()),
    }
}

fn out_of_turn() -> Error {
    Error::Invalid("the worker sent its rank a message out of turn".into())
}

fn message(event: Event) -> FromRank {
    match event {
        Event::Progress { done, total } => FromRank::Progress { done, total },
        Event::Step(metrics) => FromRank::Step(metrics),
        Event::Validation(validation) => FromRank::Validation(validation),
        Event::Checkpoint { step, folder } => FromRank::Checkpoint { step, folder },
        Event::Log(line) => FromRank::Log(line),
    }
}

/// Only a stage that is under way has anything to save.
fn stop() {
    STOP.store(true, Ordering::Relaxed);
    if !HAS_STEPPED.load(Ordering::Relaxed) {
        send(&FromRank::Stopped);
        process::exit(0);
    }
}

/// systemd and Slurm signal every process of a worker, so a rank takes that as an order to stop.
/// This comes before any other thread starts, as threads inherit the blocking.
fn stop_on_signals() {
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT]);
    signals.thread_block().expect("these signals can be blocked");
    thread::spawn(move || {
        while signals.wait().is_ok() {
            stop();
        }
    });
}

/// Reads the daemon's messages on a thread that ends the process when they end, whatever the
/// task is waiting for.
fn listen() -> Receiver<ToRank> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(io::Result::ok) {
            match serde_json::from_str(&line) {
                Ok(ToRank::Stop) => stop(),
                // Nobody receives only once the task has ended.
                Ok(message) => drop(sender.send(message)),
                Err(cause) => {
                    let message = format!(
                        "the rank cannot read its worker's message ({cause}); if mmt-worker was \
                         replaced while it ran, restart it"
                    );
                    send(&FromRank::Failed { message, cause: Cause::UnknownTask });
                    break;
                }
            }
        }
        process::exit(1);
    });
    receiver
}

fn send(message: &FromRank) {
    let line = serde_json::to_string(message).expect("a message is plain data") + "\n";
    if io::stdout().write_all(line.as_bytes()).is_err() {
        // The daemon is gone.
        process::exit(1);
    }
}
