//! A rank's process and its pipes.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use mmt_proto::Failed;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::MissedTickBehavior;

use super::Config;
use super::failure::transient;
use super::gpus::DEVICE_ORDER;
use super::nccl::Setup;
use super::orders::{Order, Orders};
use super::relay::{Line, Relay, json, read_lines};
use crate::protocol::ToRank;

const TICK: Duration = Duration::from_millis(100);
/// How long a rank may live after its last message. NCCL can hang while it shuts down.
const EXIT_GRACE: Duration = Duration::from_secs(3);

pub enum Exit {
    Killed,
    Own(std::io::Result<ExitStatus>),
}

/// The rank inherits the environment, which is how NCCL is configured.
pub fn spawn(config: &Config, nccl: &Setup) -> Result<Child, Failed> {
    let (program, arguments) = &config.rank_command;
    Command::new(program)
        .args(arguments)
        .envs([DEVICE_ORDER])
        .envs(nccl.variables.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // The keys of a terminal are for the daemon.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| transient(format!("cannot start {}: {error}", program.display())))
}

/// Stays with the process until it is gone and all that it wrote is read.
pub async fn attend(
    mut child: Child,
    assignment: ToRank,
    orders: &mut Orders,
    relay: &mut Relay,
) -> Exit {
    let (heard, mut lines) = mpsc::channel(64);
    read_lines(child.stdout.take().expect("it is piped"), Line::Message, heard.clone());
    read_lines(child.stderr.take().expect("it is piped"), Line::Printed, heard);
    let (tell, told) = mpsc::unbounded_channel();
    tokio::spawn(write_lines(child.stdin.take().expect("it is piped"), told));
    tell.send(assignment).ok();

    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut killed, mut introduced, mut ended_at) = (false, false, None);
    let status = loop {
        tokio::select! {
            status = child.wait() => break status,
            Some(line) = lines.recv() => relay.hear(line),
            order = orders.next(), if !killed => match order {
                Order::Contacts(contacts) if !introduced => {
                    introduced = tell.send(ToRank::Contacts(contacts)).is_ok();
                }
                Order::Contacts(_) => {}
                Order::Stop => _ = tell.send(ToRank::Stop),
                Order::Kill => {
                    // This fails only if the process is gone already.
                    child.start_kill().ok();
                    killed = true;
                }
            },
            now = ticks.tick() => {
                relay.tick(TICK);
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
