//! The scheduler and the store, kept in step. Between them they know every job.

mod garbage;

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use mmt_proto::{JobStatus, JobSummary, State};
use rand::rngs::StdRng;

pub use self::garbage::{Discard, Needs, Unneeded};
use crate::curve::Curve;
use crate::scheduler::{Archive, Decisions, Event, JobId, Key, Scheduler};
use crate::store::Store;

/// The length of a sparkline.
const TREND_POINTS: usize = 12;

pub struct ClusterState {
    scheduler: Scheduler,
    pub store: Store,
    /// The curves that have changed since their tasks were last saved.
    unsaved: HashMap<Key, Curve>,
    /// How long the workers of running attempts get to attach after a start.
    patience_ms: u64,
}

impl ClusterState {
    pub fn new(store: Store, patience_ms: u64, random: StdRng, now_ms: u64) -> Result<Self> {
        let scheduler = Scheduler::new(store.load()?, patience_ms, random, now_ms);
        Ok(Self { scheduler, store, unsaved: HashMap::new(), patience_ms })
    }

    /// Forgets all that is not committed, and every worker, as a restart of the coordinator would.
    pub fn reload(&mut self, random: StdRng, now_ms: u64) -> Result<()> {
        self.store.roll_back()?;
        self.scheduler = Scheduler::new(self.store.load()?, self.patience_ms, random, now_ms);
        self.unsaved.clear();
        Ok(())
    }

    /// Has every live job give this as the reason why it waits, until the next reload.
    pub fn explain_pause(&mut self, reason: String) {
        self.scheduler.pause = Some(reason);
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// Nothing may be sent or removed before [`Store::commit`].
    pub fn apply(&mut self, event: Event, now_ms: u64) -> Result<Decisions> {
        let mut decisions = self.scheduler.handle(event, now_ms, &self.store)?;
        self.store.write(self.scheduler.saved(), &decisions)?;
        self.update_curves(&mut decisions)?;
        for folder in std::mem::take(&mut decisions.remove) {
            if self.store.owns(&folder)? {
                decisions.remove.push(folder);
            }
        }
        Ok(decisions)
    }

    fn update_curves(&mut self, decisions: &mut Decisions) -> Result<()> {
        for (key, update) in decisions.curve_updates.drain(..) {
            match self.unsaved.entry(key) {
                Entry::Occupied(entry) => entry.into_mut().note(update),
                Entry::Vacant(entry) => {
                    let stored = self.store.curve(entry.key())?;
                    entry.insert(stored).note(update);
                }
            }
        }
        for key in decisions.save_tasks.iter().chain(decisions.unloaded.iter().map(|(key, _)| key))
        {
            if let Some(curve) = self.unsaved.remove(key) {
                self.store.write_curve(key, &curve)?;
            }
        }
        Ok(())
    }

    pub fn curve(&self, key: &Key) -> Result<Cow<'_, Curve>> {
        match self.unsaved.get(key) {
            Some(curve) => Ok(Cow::Borrowed(curve)),
            None => self.store.curve(key).map(Cow::Owned),
        }
    }

    /// The folder of a task's result, if it has one.
    pub fn output_folder(&self, key: &Key) -> Result<Option<String>> {
        Ok(self.store.task(key)?.and_then(|task| task.output_folder().map(String::from)))
    }

    pub fn is_live(&self, id: JobId) -> bool {
        self.scheduler.view(id).is_some()
    }

    pub fn status(&self, id: JobId) -> Result<JobStatus> {
        let Some(mut status) = self.scheduler.view(id).map(|view| view.status()) else {
            return self.store.last_status(id)?.with_context(|| format!("{id} has no status"));
        };
        for task in status.tasks.iter_mut().filter(|task| task.state() == State::Running) {
            task.loss_trend = self.curve(&Key(task.curve.clone()))?.trend(TREND_POINTS);
        }
        Ok(status)
    }

    /// Lists every job, oldest first.
    pub fn summaries(&self) -> Result<Vec<JobSummary>> {
        let mut jobs = self.store.last_summaries()?;
        jobs.extend(self.scheduler.views().map(|view| (view.id(), view.summary())));
        jobs.sort_by_cached_key(|&(id, _)| id);
        Ok(jobs.into_iter().map(|(_, summary)| summary).collect())
    }
}
