//! Leads a step's gradient through the sums and the update, and keeps the main stream in step.
//!
//! An update is queued only once something needs its weights, a bucket at a time. The host runs
//! ahead of the device, so Adam and the all-gather still start at once, and run beside the first
//! layers of the next step.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::buffers::Buffers;
use super::route::Route;
use super::shares::Shares;
use super::sums::Sums;
use super::update::{self, StepStatus};
use super::{Driver, Mark, StreamId};
use crate::{Report, Result, Update};

pub(super) struct Optimizer {
    driver: Rc<dyn Driver>,
    pub shares: Shares,
    route: Route,
    /// The last step's update, and the number of buckets, from the first, that it has yet to reach.
    pending: Option<(Update, usize)>,
    /// The start and end of each of this step's waits for the network.
    waits: Vec<[Mark; 2]>,
    /// The waits of each step that has not been reported.
    under_way: VecDeque<Vec<[Mark; 2]>>,
    pub waited: Duration,
}

impl Optimizer {
    pub fn new(driver: Rc<dyn Driver>, shares: Shares) -> Self {
        let (route, pending, waits, under_way, waited) = Default::default();
        Self { driver, shares, route, pending, waits, under_way, waited }
    }

    /// How many shards of this rank the route is for. It is none before the first step.
    pub fn shards(&self) -> Option<usize> {
        (!self.route.buckets.is_empty()).then_some(self.route.folds.len() + 1)
    }

    /// Plans for steps in which the ranks have `counts` shards.
    pub fn plan(&mut self, buffers: &mut Buffers, counts: &[usize]) -> Result<()> {
        self.catch_up(buffers, 0)?;
        self.route = Route::new(&self.shares, counts);
        let (driver, terms): (_, &[u8]) = (&*self.driver, bytemuck::cast_slice(&self.route.terms));
        let chunks = self.shares.chunks_before(self.shares.buckets.len());
        buffers.gradients.fit(driver, 4 * self.shares.size())?;
        buffers.partial_sums.fit(driver, 4 * self.route.scratch)?;
        buffers.tally.fit(driver, 4 * update::tally_size(chunks))?;
        buffers.status.fit(driver, size_of::<StepStatus>())?;
        buffers.terms.fit(driver, terms.len())?;
        driver.upload(terms, buffers.terms.address())
    }

    pub fn sums<'a>(&'a self, buffers: &'a Buffers) -> Sums<'a> {
        Sums { driver: &*self.driver, buffers, shares: &self.shares, route: &self.route }
    }

    /// How many buckets, from the first, still wait for the last step's update.
    pub fn stale_buckets(&self) -> usize {
        self.pending.as_ref().map_or(0, |&(_, stale)| stale)
    }

    /// Makes the main stream wait until the last update has reached `bucket` and all after it.
    pub fn catch_up(&mut self, buffers: &Buffers, bucket: usize) -> Result<()> {
        let Some((update, stale)) = self.pending.take_if(|(_, stale)| *stale > bucket) else {
            return Ok(());
        };
        (bucket..stale).rev().try_for_each(|it| update::apply(self.sums(buffers), &update, it))?;
        self.pending = Some((update, bucket));
        self.await_network()
    }

    /// Ends a step, all of whose buckets are on their way to their sums.
    pub fn finish(&mut self, buffers: &Buffers, update: &Update) -> Result<()> {
        update::check(self.sums(buffers), update.clip)?;
        self.await_network()?;
        self.driver.post(buffers.status.address(), size_of::<StepStatus>())?;
        self.under_way.push_back(mem::take(&mut self.waits));
        self.pending = Some((update.clone(), self.shares.buckets.len()));
        Ok(())
    }

    /// Waits for all steps under way but the last few.
    pub fn reports(&mut self, leaving: usize) -> Result<Vec<Report>> {
        let mut reports = Vec::new();
        for waits in self.under_way.drain(..self.under_way.len().saturating_sub(leaving)) {
            reports.push(update::collect(&*self.driver)?);
            for [start, end] in &waits {
                let seconds = self.driver.seconds_between(start, end)?;
                self.waited += Duration::from_secs_f64(seconds.max(0.0));
            }
        }
        Ok(reports)
    }

    fn await_network(&mut self) -> Result<()> {
        let driver = &*self.driver;
        let start = (self.shares.ranks > 1).then(|| driver.mark(StreamId::Main)).transpose()?;
        driver.wait(StreamId::Main, StreamId::Network)?;
        if let Some(start) = start {
            self.waits.push([start, driver.mark(StreamId::Main)?]);
        }
        Ok(())
    }
}
