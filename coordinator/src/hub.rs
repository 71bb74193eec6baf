//! The scheduler's edge: one thread that gives it events and the time, and carries out its
//! decisions. Waits for the disk happen here, so they never delay the network.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use mmt_proto::CoordinatorMessage;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};
use tonic::Status;

use crate::scheduler::{Event, Scheduler};
use crate::store::Store;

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
    pub scheduler: Scheduler,
    pub store: Store,
    pub outboxes: HashMap<String, Outbox>,
    removals: mpsc::Sender<String>,
    changes: watch::Sender<()>,
}

impl Hub {
    pub fn start(
        store: Store,
        artifacts: mmt_artifacts::Store,
        worker_timeout: Duration,
    ) -> Result<(Self, Stopped)> {
        let patience_ms = worker_timeout.as_millis() as u64;
        let scheduler = Scheduler::new(store.load()?, patience_ms, StdRng::from_os_rng(), now_ms());
        let (calls, inbox) = mpsc::channel();
        let (changed, changes) = watch::channel(());
        let (stop, stopped) = oneshot::channel();
        let removals = start_janitor(artifacts);
        let core = Core { scheduler, store, outboxes: HashMap::new(), removals, changes: changed };
        std::thread::spawn(move || stop.send(core.run(&inbox)));
        Ok((Self { calls, changes }, stopped))
    }

    /// Runs `call` on the hub's thread. An error from it stops the coordinator: after a failed
    /// commit the state in memory is ahead of the disk, and nobody may learn of it.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Core) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        let call: Call = Box::new(|core| call(core).map(|value| drop(reply.send(value))));
        let stopping = || Status::unavailable("the coordinator is stopping");
        self.calls.send(call).map_err(|_| stopping())?;
        answer.await.map_err(|_| stopping())
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Scheduler) -> T + Send + 'static,
    ) -> Result<T, Status> {
        self.call(|core| Ok(read(&core.scheduler))).await
    }

    pub async fn apply(&self, event: Event) -> Result<(), Status> {
        self.call(|core| core.apply(event)).await
    }

    /// Is marked after every event.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }
}

impl Core {
    fn run(mut self, inbox: &mpsc::Receiver<Call>) -> Result<()> {
        loop {
            let sleep_ms = self.scheduler.wake_at_ms().map(|at_ms| at_ms.saturating_sub(now_ms()));
            if sleep_ms == Some(0) {
                self.apply(Event::Tick)?;
                continue;
            }
            match inbox.recv_timeout(sleep_ms.map_or(Duration::MAX, Duration::from_millis)) {
                Ok(call) => call(&mut self)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        let decisions = self.scheduler.handle(event, now_ms());
        self.store
            .commit(self.scheduler.saved(), &decisions)
            .context("cannot write the job store")?;
        for (worker, body) in decisions.send {
            // A worker that cannot be reached is about to be detached.
            if let Some(outbox) = self.outboxes.get(&worker) {
                outbox.send(Ok(CoordinatorMessage { body: Some(body) })).ok();
            }
        }
        for folder in decisions.remove {
            self.removals.send(folder)?;
        }
        for (job, line) in decisions.log.iter().filter(|(_, line)| line.task.is_empty()) {
            tracing::info!("{job}: {}", line.text);
        }
        self.changes.send_replace(());
        Ok(())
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

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
