//! The one thread that gives the scheduler its events and the time, and carries out its decisions.
//! Waits for the disk happen here, so they never delay the network.
//!
//! When the job store cannot be written, as on a full disk, the loop pauses. It goes back to what
//! is committed and ends the workers' streams, just as if the coordinator had been killed, so their
//! ranks go on. It still answers questions, and resumes once a write succeeds.

mod handle;

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use mmt_proto::{CoordinatorMessage, ProbeReply};
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};
use tonic::Status;

pub use self::handle::Handle;
use crate::artifacts::OUTAGE_PAUSE;
use crate::cluster_state::ClusterState;
use crate::people::Person;
use crate::reserve::Reserve;
use crate::scheduler::{AttemptId, Event};
use crate::store::{self, Store};

/// The calls that are waiting share one commit, for up to this long.
const BATCH_TIME: Duration = Duration::from_millis(10);
/// How long progress stays in the write-ahead log, and how often a failed write is tried again.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The job store's setting that is written to learn whether a pause can end.
const RESUMED_AT: &str = "resumed_unix_ms";

/// The way to one attached worker.
pub type Outbox = UnboundedSender<Result<CoordinatorMessage, Status>>;

/// Yields once the loop's thread has ended, and the store is closed.
pub type Stopped = oneshot::Receiver<Result<()>>;

type Call = Box<dyn FnOnce(&mut EventLoop) -> Result<()> + Send>;

/// What waits for the commit. It is told whether that has failed, and sees only what is committed.
type Effect = Box<dyn FnOnce(&ClusterState, Result<(), Status>) + Send>;

pub struct EventLoop {
    pub state: ClusterState,
    pub outboxes: HashMap<String, Outbox>,
    /// The callers who wait for the probes under way.
    pub probe_replies: HashMap<AttemptId, oneshot::Sender<ProbeReply>>,
    removals: mpsc::Sender<String>,
    changes: watch::Sender<()>,
    has_changed: bool,
    effects: Vec<Effect>,
    reserve: Reserve,
    /// While the loop is paused, this is its answer to any call that would write.
    pause: Option<Status>,
    upkeep_at: Option<Instant>,
    is_closing: bool,
}

impl EventLoop {
    pub fn start(
        store: Store,
        reserve: Reserve,
        artifacts: mmt_artifacts::Store,
        worker_timeout: Duration,
    ) -> Result<(Handle, Stopped)> {
        let patience_ms = worker_timeout.as_millis() as u64;
        let (calls, inbox) = mpsc::channel();
        let (changed, changes) = watch::channel(());
        let (stop, stopped) = oneshot::channel();
        let event_loop = Self {
            state: ClusterState::new(store, patience_ms, StdRng::from_os_rng(), now_ms())?,
            outboxes: HashMap::new(),
            probe_replies: HashMap::new(),
            removals: start_removing(artifacts),
            changes: changed,
            has_changed: false,
            effects: Vec::new(),
            reserve,
            pause: None,
            upkeep_at: None,
            is_closing: false,
        };
        std::thread::spawn(move || stop.send(event_loop.run(&inbox)));
        Ok((Handle { calls, changes }, stopped))
    }

    fn run(mut self, inbox: &mpsc::Receiver<Call>) -> Result<()> {
        while !self.is_closing {
            let turn = self.take_turn(inbox).and_then(|()| self.state.store.commit());
            let committed = match turn {
                Ok(()) => Ok(()),
                Err(error) if store::may_pass(&error) => Err(self.pause_for(&error)?),
                Err(error) => return Err(error).context("cannot use the job store"),
            };
            for effect in self.effects.drain(..) {
                effect(&self.state, committed.clone());
            }
            if std::mem::take(&mut self.has_changed) {
                self.changes.send_replace(());
            }
        }
        Ok(())
    }

    /// Does what is due, or else waits for a batch of calls and runs it.
    fn take_turn(&mut self, inbox: &mpsc::Receiver<Call>) -> Result<()> {
        if self.is_paused() || self.state.store.needs_flush() {
            self.upkeep_at.get_or_insert(Instant::now() + UPKEEP_INTERVAL);
        }
        let to_upkeep = self.upkeep_at.map(|at| at.saturating_duration_since(Instant::now()));
        let tick_ms = self.state.scheduler().wake_at_ms().filter(|_| !self.is_paused());
        let to_tick = tick_ms.map(|at_ms| Duration::from_millis(at_ms.saturating_sub(now_ms())));
        if to_upkeep == Some(Duration::ZERO) {
            return self.do_upkeep();
        }
        if to_tick == Some(Duration::ZERO) {
            return self.apply(Event::Tick);
        }
        let sleep = to_upkeep.into_iter().chain(to_tick).min().unwrap_or(Duration::MAX);
        match inbox.recv_timeout(sleep) {
            Ok(first) => return self.run_batch(std::iter::once(first).chain(inbox.try_iter())),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => self.is_closing = true,
        }
        Ok(())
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

    fn do_upkeep(&mut self) -> Result<()> {
        self.upkeep_at = None;
        self.state.store.try_flush();
        if !self.is_paused() || self.reserve.refill().is_err() {
            return Ok(());
        }
        self.state.store.set_setting(RESUMED_AT, &now_ms().to_string())?;
        self.state.store.commit()?;
        self.resume()
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    /// Gives the answer for the calls whose changes are undone.
    fn pause_for(&mut self, error: &anyhow::Error) -> Result<Status> {
        let reason = format!(
            "the coordinator cannot write {} ({}), and waits until it can; \
             free some space, as with `mmtctl gc`",
            self.state.store.path().display(),
            error.root_cause(),
        );
        if !self.is_paused() {
            tracing::warn!("{reason}");
        }
        self.state.reload(StdRng::from_os_rng(), now_ms())?;
        self.state.explain_pause(reason.clone());
        self.probe_replies.clear();
        self.has_changed = true;
        for (_, outbox) in self.outboxes.drain() {
            outbox.send(Err(Status::unavailable(&reason))).ok();
        }
        Ok(self.pause.insert(Status::resource_exhausted(reason)).clone())
    }

    /// Ends a pause at once, for a change that is a step towards freeing the disk.
    pub fn resume_on_reserve(&mut self) -> Result<()> {
        if !self.is_paused() {
            return Ok(());
        }
        self.reserve.release();
        self.resume()
    }

    /// The reload gives the workers their full time to attach again.
    fn resume(&mut self) -> Result<()> {
        tracing::info!("writing the job store again");
        (self.pause, self.has_changed) = (None, true);
        self.state.reload(StdRng::from_os_rng(), now_ms())
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        let decisions = self.state.apply(event, now_ms())?;
        self.has_changed = true;
        for (worker, body) in decisions.send {
            // A worker that cannot be reached is about to be detached.
            if let Some(outbox) = self.outboxes.get(&worker).cloned() {
                let message = CoordinatorMessage { body: Some(body) };
                self.once_committed(move || _ = outbox.send(Ok(message)));
            }
        }
        for (id, reply) in decisions.probed {
            if let Some(caller) = self.probe_replies.remove(&id) {
                self.once_committed(move || _ = caller.send(reply));
            }
        }
        for folder in decisions.remove {
            let removals = self.removals.clone();
            self.once_committed(move || _ = removals.send(folder));
        }
        for (job, line) in decisions.log.into_iter().filter(|(_, line)| line.task.is_empty()) {
            self.once_committed(move || tracing::info!("{job}: {}", line.text));
        }
        Ok(())
    }

    /// Logs a change with its author.
    pub fn audit(&mut self, author: &Person, text: String) -> Result<()> {
        self.has_changed = true;
        self.state.store.audit(now_ms(), &author.name, text)
    }

    fn once_committed(&mut self, effect: impl FnOnce() + Send + 'static) {
        self.effects.push(Box::new(|_, committed| {
            if committed.is_ok() {
                effect();
            }
        }));
    }
}

/// Removes folders on a thread of its own, since a large one takes a while.
fn start_removing(artifacts: mmt_artifacts::Store) -> mpsc::Sender<String> {
    let (removals, folders) = mpsc::channel::<String>();
    std::thread::spawn(move || {
        for folder in folders {
            while let Err(error) = artifacts.remove(&folder) {
                if !error.is_storage_down() {
                    tracing::warn!("an unneeded folder is left for `mmtctl gc`: {error}");
                    break;
                }
                std::thread::sleep(OUTAGE_PAUSE);
            }
        }
    });
    removals
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
