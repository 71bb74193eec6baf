//! Follows a [`Route`] on the device, and passes the updated weights back the same way.

use std::ops::Range;

use super::buffers::Buffers;
use super::route::{Parcel, Place, Route, Sum, Term};
use super::shares::{Shares, overlap};
use super::{Address, Driver, Launch, StreamId, Transfer};
use crate::{Meter, Result};

#[derive(Clone, Copy)]
pub(super) struct Sums<'a> {
    pub driver: &'a dyn Driver,
    pub buffers: &'a Buffers,
    pub shares: &'a Shares,
    pub route: &'a Route,
}

impl Sums<'_> {
    /// Moves the gradient of the rank's shard of that `index` aside, and leaves zeros for the next.
    /// The main stream must wait for the network's before it adds to the gradients again.
    pub fn fold(self, index: usize) -> Result<()> {
        let launch = self.add(&self.route.folds[index], self.buffers.gradients.address());
        self.driver.wait(StreamId::Network, StreamId::Main)?;
        self.driver.launch(StreamId::Network, &launch)
    }

    /// Sums a bucket over all shards, once the main stream has finished it. That leaves the rank's
    /// share in the gradients with zeros around it, and the share's squares in the tally.
    pub fn reduce(self, bucket: usize) -> Result<()> {
        let Self { driver, buffers, shares, route } = self;
        let launch = |launch: Launch| driver.launch(StreamId::Network, &launch);
        driver.wait(StreamId::Network, StreamId::Main)?;
        let (rounds, total) = &route.buckets[bucket];
        for round in rounds {
            round.sums.iter().try_for_each(|sum| launch(self.add(sum, 0)))?;
            let [sends, receives] = [&round.sends, &round.receives].map(|parcels| {
                let transfer = |&Parcel { peer, start, count }: &Parcel| Transfer {
                    peer,
                    floats: self.address(start),
                    count,
                };
                parcels.iter().map(transfer).collect::<Vec<_>>()
            });
            driver.exchange(&sends, &receives)?;
        }
        let own = shares.share(bucket, shares.rank);
        if !own.is_empty() {
            let within = (own.start - shares.buckets[bucket].start) / shares.chunk;
            let squares =
                buffers.tally.float(Meter::FLOATS + shares.chunks_before(bucket) + within);
            let meters = if own.start == 0 { buffers.tally.address() } else { 0 };
            launch(
                Launch::new("sum_share", [own.len().div_ceil(shares.chunk), 1], 256)
                    .with(self.arguments(total))
                    .with([shares.chunk as u64, squares, meters]),
            )?;
        }
        let zero =
            |part: Range<usize>| Launch::zero(buffers.gradients.float(part.start), 4 * part.len());
        shares.foreign(bucket).map(zero).try_for_each(launch)
    }

    /// Gives every rank all shares of a bucket's weights: an all-gather.
    pub fn gather(self, bucket: usize) -> Result<()> {
        let Self { driver, buffers, shares, .. } = self;
        let rank = shares.rank;
        for level in (1..shares.levels.len()).rev() {
            let transfers = |peer: usize, from: usize, to: usize| {
                let held = shares.slice(bucket, level, from);
                let part = overlap(&held, &shares.slice(bucket, level - 1, to));
                part.into_iter().flat_map(move |part| shares.pieces(part)).map(move |[flat, _]| {
                    Transfer { peer, floats: buffers.weights.float(flat.start), count: flat.len() }
                })
            };
            let peers = || shares.team(level, rank).filter(move |&peer| peer != rank);
            let sends: Vec<_> = peers().flat_map(|peer| transfers(peer, rank, peer)).collect();
            let receives: Vec<_> = peers().flat_map(|peer| transfers(peer, peer, rank)).collect();
            driver.exchange(&sends, &receives)?;
        }
        Ok(())
    }

    fn add(self, sum: &Sum, zeroed: Address) -> Launch {
        Launch::over("add_shards", sum.count / 4).with(self.arguments(sum)).with([zeroed])
    }

    /// A kernel's `Terms`, its output and its count.
    fn arguments(self, sum: &Sum) -> [u64; 6] {
        let Buffers { terms, gradients, partial_sums, .. } = self.buffers;
        [
            terms.address() + (sum.terms.start * size_of::<Term>()) as u64,
            sum.terms.len() as u64,
            gradients.address(),
            partial_sums.address(),
            self.address(sum.output),
            sum.count as u64,
        ]
    }

    fn address(self, place: Place) -> Address {
        match place {
            Place::Gradients(offset) => self.buffers.gradients.float(offset),
            Place::Scratch(offset) => self.buffers.partial_sums.float(offset),
        }
    }
}
