//! The scheduler and the store, kept in step. Between them they know every job.

use anyhow::{Context, Result};
use mmt_proto::{JobStatus, JobSummary};
use rand::rngs::StdRng;

use crate::scheduler::{Decisions, Event, JobId, Scheduler};
use crate::store::Store;

pub struct Ledger {
    scheduler: Scheduler,
    pub store: Store,
}

impl Ledger {
    pub fn new(store: Store, patience_ms: u64, random: StdRng, now_ms: u64) -> Result<Self> {
        Ok(Self { scheduler: Scheduler::new(store.load()?, patience_ms, random, now_ms), store })
    }

    /// Forgets all that is not in the store.
    #[cfg(test)]
    pub fn restart(&mut self, patience_ms: u64, random: StdRng, now_ms: u64) {
        self.scheduler = Scheduler::new(self.store.load().unwrap(), patience_ms, random, now_ms);
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// Nothing may be sent or removed before [`Store::commit`].
    pub fn apply(&mut self, event: Event, now_ms: u64) -> Result<Decisions> {
        let decisions = self.scheduler.handle(event, now_ms, &self.store)?;
        let written = self.store.write(self.scheduler.saved(), &decisions);
        written.context("cannot write the job store").map(|()| decisions)
    }

    pub fn has(&self, id: JobId) -> bool {
        (JobId(1)..=self.scheduler.saved().last_job).contains(&id)
    }

    pub fn is_live(&self, id: JobId) -> bool {
        self.scheduler.view(id).is_some()
    }

    pub fn status(&self, id: JobId) -> Result<JobStatus> {
        match self.scheduler.view(id) {
            Some(view) => Ok(view.status()),
            None => self.store.last_status(id)?.with_context(|| format!("{id} has no status")),
        }
    }

    /// Oldest first.
    pub fn summaries(&self) -> Result<Vec<JobSummary>> {
        let mut jobs = self.store.last_summaries()?;
        jobs.extend(self.scheduler.views().map(|view| (view.id(), view.summary())));
        jobs.sort_by_cached_key(|&(id, _)| id);
        Ok(jobs.into_iter().map(|(_, summary)| summary).collect())
    }
}
