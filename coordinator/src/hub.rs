//! The scheduler's edge: one thread that gives it events and the time, and carries out its
//! decisions. Waits for the disk happen here, so they never delay the network.

mod garbage;
mod ledger;

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use mmt_proto::CoordinatorMessage;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};
use tonic::Status;

pub use self::garbage::Discard;
pub use self::ledger::Ledger;
use crate::scheduler::Event;
use crate::store::Store;

/// The calls that are waiting share one commit, for up to this long.
const BATCH_TIME: Duration = Duration::from_millis(10);

/// The way to one attached worker.
pub type Outbox = UnboundedSender<Result<CoordinatorMessage, Status>>;

/// Yields once the hub's thread has ended.
pub type Stopped = oneshot::Receiver<Result<()>>;

type Call = Box<dyn FnOnce(&mut Core) -> Result<()> + Send>;

#[derive(Clone)]
pub struct Hub {
    calls: mpsc::Sender<Call>,
    changes: watch::Receiver<()>,
}

pub struct Core {
    pub ledger: Ledger,
    pub outboxes: HashMap<String, Outbox>,
    removals: mpsc::Sender<String>,
    changes: watch::Sender<()>,
    has_changed: bool,
    /// The answers, orders and removals that wait for the commit.
    effects: Vec<Box<dyn FnOnce() + Send>>,
}

impl Hub {
    pub fn start(
        store: Store,
        artifacts: mmt_artifacts::Store,
        worker_timeout: Duration,
    ) -> Result<(Self, Stopped)> {
        let patience_ms = worker_timeout.as_millis() as u64;
        let (calls, inbox) = mpsc::channel();
        let (changed, changes) = watch::channel(());
        let (stop, stopped) = oneshot::channel();
        let core = Core {
            ledger: Ledger::new(store, patience_ms, StdRng::from_os_rng(), now_ms())?,
            outboxes: HashMap::new(),
            removals: start_janitor(artifacts),
            changes: changed,
            has_changed: false,
            effects: Vec::new(),
        };
        std::thread::spawn(move || stop.send(core.run(&inbox)));
        Ok((Self { calls, changes }, stopped))
    }

    /// Runs `call` on the hub's thread, and answers once all that it may have seen is on disk. An
    /// error from it stops the coordinator: after a failed write the state in memory is ahead of
    /// the disk, and nobody may learn of it.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Core) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        self.ask(|core, reply| call(core).map(|value| core.defer(|| drop(reply.send(value))))).await
    }

    /// As [`Hub::call`], but an error is only the caller's.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Ledger) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let answer = self.call(|core| Ok(read(&core.ledger))).await?;
        answer.map_err(|error| Status::internal(format!("{error:#}")))
    }

    pub async fn apply(&self, event: Event) -> Result<(), Status> {
        self.call(|core| core.apply(event)).await
    }

    /// As [`Hub::apply`], with no wait for the disk. A worker repeats what a crash may have lost.
    pub async fn post(&self, event: Event) -> Result<(), Status> {
        self.ask(|core, reply| core.apply(event).map(|()| _ = reply.send(()))).await
    }

    async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Core, oneshot::Sender<T>) -> Result<()> + Send + 'static,
    ) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        let stopping = || Status::unavailable("the coordinator is stopping");
        self.calls.send(Box::new(|core| call(core, reply))).map_err(|_| stopping())?;
        answer.await.map_err(|_| stopping())
    }

    /// Is marked after every event.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }
}

impl Core {
    fn run(mut self, inbox: &mpsc::Receiver<Call>) -> Result<()> {
        loop {
            let wake_at_ms = self.ledger.scheduler().wake_at_ms();
            let sleep_ms = wake_at_ms.map(|at_ms| at_ms.saturating_sub(now_ms()));
            if sleep_ms == Some(0) {
                self.apply(Event::Tick)?;
            } else {
                match inbox.recv_timeout(sleep_ms.map_or(Duration::MAX, Duration::from_millis)) {
                    Ok(first) => self.run_batch(std::iter::once(first).chain(inbox.try_iter()))?,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
            }
            self.ledger.store.commit().context("cannot write the job store")?;
            self.effects.drain(..).for_each(|effect| effect());
            if std::mem::take(&mut self.has_changed) {
                self.changes.send_replace(());
            }
        }
    }

    fn run_batch(&mut self, calls: impl Iterator<Item = Call>) -> Result<()> {
        let start = Instant::now();
        for call in calls {
            call(self)?;
            if start.elapsed() > BATCH_TIME {
                break;
            }
        }
        Ok(())
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        let decisions = self.ledger.apply(event, now_ms())?;
        self.has_changed = true;
        for (worker, body) in decisions.send {
            // A worker that cannot be reached is about to be detached.
            if let Some(outbox) = self.outboxes.get(&worker).cloned() {
                self.defer(move || _ = outbox.send(Ok(CoordinatorMessage { body: Some(body) })));
            }
        }
        for folder in decisions.remove {
            let removals = self.removals.clone();
            self.defer(move || _ = removals.send(folder));
        }
        for (job, line) in decisions.log.iter().filter(|(_, line)| line.task.is_empty()) {
            tracing::info!("{job}: {}", line.text);
        }
        Ok(())
    }

    fn defer(&mut self, effect: impl FnOnce() + Send + 'static) {
        self.effects.push(Box::new(effect));
    }
}

/// Removes folders on a thread of its own, since a large one takes a while.
fn start_janitor(artifacts: mmt_artifacts::Store) -> mpsc::Sender<String> {
    let (removals, folders) = mpsc::channel::<String>();
    std::thread::spawn(move || {
        for error in folders.iter().filter_map(|folder| artifacts.remove(&folder).err()) {
            tracing::warn!("cannot remove a folder that is no longer needed: {error}");
        }
    });
    removals
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
