//! The rank process, which runs one task and speaks [`crate::protocol`] with its daemon.

mod ending;
mod fault;
mod group;
mod outbox;
mod pulse;
mod watched;

use std::process::{self, ExitCode};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};
use std::sync::{LazyLock, OnceLock};
use std::{io, thread};

use mmt_artifacts::s3;
use mmt_spec::{DeviceKind, Execution, Outcome, Precision};
use mmt_tasks::{Rank, RankId};
use mmt_train::{Checkpoints, Error, Event, OpenEngine, Rendezvous, Result, TreeCollective};
use nix::sys::signal::{SigSet, Signal};

use crate::protocol::{Assignment, Cause, FromRank, ToRank};
use ending::STOP;
use group::{Contact, Group};
use outbox::{OUTBOX, send};
use watched::{HAS_STEPPED, watched};

/// Only a rank on one of several GPUs has one.
static GROUP: OnceLock<Group> = OnceLock::new();

/// Run the task that a worker writes to standard input
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> ExitCode {
    LazyLock::force(&OUTBOX);
    stop_on_signals();
    s3::wait_out_outages();
    let daemon = listen();
    let result = match daemon.recv() {
        Ok(ToRank::Assign(assignment)) => perform(&assignment, &daemon),
        _ => Err(out_of_turn()),
    };
    end(result)
}

fn end(result: Result<Outcome>) -> ! {
    process::exit(ending::end(result, &*OUTBOX, GROUP.get()))
}

fn perform(assignment: &Assignment, daemon: &Receiver<ToRank>) -> Result<Outcome> {
    pulse::start(assignment.hang_timeout);
    mmt_dialogue::use_stand_ins(assignment.stand_ins.clone());
    let starting = |what: &str| {
        if assignment.execution.is_some() {
            send(&FromRank::Starting(what.into()));
        }
    };
    starting("meeting the other ranks");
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
    starting("reading its data");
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
        trace: assignment.trace,
        open: watched(open, assignment)?,
        report: &|event| {
            if !matches!(event, Event::Log(_)) {
                pulse::advance();
            }
            send(&message(event));
        },
    };
    mmt_train::with_threads(assignment.threads, || match &assignment.kind {
        mmt_spec::TaskKind::Probe(task) => crate::check::probe(task, assignment.gpu, rank),
        task => mmt_tasks::run(task, rank),
    })
}

fn join_cpus(assignment: &Assignment, daemon: &Receiver<ToRank>) -> Result<TreeCollective> {
    let kind = &assignment.kind;
    let shards = kind.train().map_or(kind.shards(), |task| task.leaves(assignment.ranks));
    if assignment.ranks == 1 {
        return Ok(TreeCollective::alone(shards));
    }
    let rendezvous = Rendezvous::listen(assignment.host)?;
    let contacts = swap_contacts(rendezvous.address().to_string(), daemon)?;
    let addresses: Result<Vec<_>, _> = contacts.iter().map(|contact| contact.parse()).collect();
    let addresses = addresses.map_err(|_| Error::Invalid(format!("bad addresses {contacts:?}")))?;
    let collective = rendezvous.meet(assignment.rank, &addresses, &assignment.secret, shards)?;
    send(&FromRank::Transport("TCP".into()));
    Ok(collective)
}

fn join_gpus(
    assignment: &Assignment,
    execution: Execution,
    daemon: &Receiver<ToRank>,
) -> Result<OpenEngine<'static>> {
    let Assignment { rank, ranks, gpu, graphs, host, .. } = *assignment;
    let ordinal = gpu.ok_or_else(|| Error::Invalid("a task on CUDA was given no GPU".into()))?;
    let mut peers = None;
    if ranks > 1 {
        let own = serde_json::to_string(&Contact::new(rank, host)?).expect("it is plain data");
        let contacts = swap_contacts(own, daemon)?;
        let contacts: Result<_, _> = contacts.iter().map(|it| serde_json::from_str(it)).collect();
        let contacts =
            contacts.map_err(|cause| Error::Invalid(format!("bad contacts: {cause}")))?;
        let group = Group::new(rank, contacts)?;
        let group = GROUP.get_or_init(|| group);
        thread::spawn(move || {
            end(Err(group.await_failure().into()));
        });
        peers = Some(group.peers.clone());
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
        Event::Timing(timing) => FromRank::Timing(timing),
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
                    send(&FromRank::Failed { message, cause: Cause::UnknownTask, peer: None });
                    break;
                }
            }
        }
        process::exit(1);
    });
    receiver
}
