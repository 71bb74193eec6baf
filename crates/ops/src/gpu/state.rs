//! Moves weights and moments between the host and the device.
//!
//! Every rank has all the weights, but only its own shares of the moments.

use super::buffers::{Buffer, Buffers};
use super::shares::Shares;
use super::{Address, Download, Driver, Launch, StreamId, Transfer};
use crate::{Checksum, Part, Result, Saving};

/// Enough to keep a GPU's memory busy.
const CHECKSUM_BLOCKS: usize = 512;

/// The engine must have queued all of its last update, and made the main stream wait for it.
pub(super) struct State<'a> {
    pub driver: &'a dyn Driver,
    pub buffers: &'a mut Buffers,
    pub shares: &'a Shares,
    /// The length of a flat buffer.
    pub size: usize,
}

impl Launch {
    /// Makes the bf16 `copies` of `count` weights.
    pub(super) fn narrow(weights: Address, copies: Address, count: usize) -> Self {
        Self::over("narrow", count / 8).with([weights, copies, count as u64])
    }
}

impl State<'_> {
    pub fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        let (driver, shares) = (self.driver, self.shares);
        assert_eq!(values.len(), self.size);
        // A download may still be reading what this replaces.
        driver.wait(StreamId::Main, StreamId::Network)?;
        let buffer = self.buffer(part)?;
        if part != Part::Weights {
            let mut pieces = (0..shares.buckets.len()).flat_map(|it| shares.own_pieces(it));
            return pieces.try_for_each(|(flat, start)| {
                driver.upload(bytemuck::cast_slice(&values[flat]), buffer.float(start))
            });
        }
        let weights = buffer.address();
        driver.upload(bytemuck::cast_slice(values), weights)?;
        match self.buffers.weight_copies.address() {
            0 => Ok(()),
            copies => driver.launch(StreamId::Main, &Launch::narrow(weights, copies, self.size)),
        }
    }

    /// The moments of the other ranks' shares come out as zeros.
    pub fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        let (driver, shares, mut values) = (self.driver, self.shares, vec![0.0; self.size]);
        let pieces: Vec<_> = match part {
            Part::Weights => vec![(0..self.size, 0)],
            _ => (0..shares.buckets.len()).flat_map(|it| shares.own_pieces(it)).collect(),
        };
        let buffer = self.buffer(part)?;
        for (flat, start) in pieces {
            driver.download(buffer.float(start), bytemuck::cast_slice_mut(&mut values[flat]))?;
        }
        Ok(values)
    }

    /// Queues the whole buffer's way to rank 0's host. That is the network's stream, so the next step
    /// computes meanwhile, and only its update has to wait.
    pub fn start_saving(&mut self, part: Part) -> Result<Option<Saving>> {
        let Self { driver, shares, size, .. } = *self;
        let own = self.buffer(part)?.address();
        if part != Part::Weights && shares.rank == 0 {
            let buckets = 0..shares.buckets.len();
            let others =
                buckets.flat_map(|it| (1..shares.ranks).map(move |rank| shares.share(it, rank)));
            let longest = others.map(|share| share.len()).max().unwrap_or(0);
            self.buffers.relay.fit(driver, 4 * longest)?;
        }
        driver.wait(StreamId::Network, StreamId::Main)?;
        let downloads = match part {
            Part::Weights if shares.rank == 0 => vec![(0, driver.start_download(own, size)?)],
            Part::Weights => Vec::new(),
            _ => self.gather_moments(own)?,
        };
        let saving = move || -> Result<Vec<f32>> {
            let mut values = vec![0.0; size];
            for (start, download) in downloads {
                download.finish(&mut values[start..])?;
            }
            Ok(values)
        };
        Ok((shares.rank == 0).then(|| Box::new(saving) as Saving))
    }

    /// Passes each share through rank 0's relay. That rank gets downloads, each with its flat place.
    fn gather_moments(&self, own: Address) -> Result<Vec<(usize, Box<dyn Download>)>> {
        let (driver, shares, relay) = (self.driver, self.shares, self.buffers.relay.address());
        let mut downloads = Vec::new();
        for bucket in 0..shares.buckets.len() {
            let own = own + 4 * shares.owned_before(bucket) as u64;
            let senders =
                if shares.rank == 0 { 0..shares.ranks } else { shares.rank..shares.rank + 1 };
            for peer in senders {
                let share = shares.share(bucket, peer);
                let count = share.len();
                if count == 0 {
                    continue;
                } else if shares.rank != 0 {
                    driver.exchange(&[Transfer { peer: 0, floats: own, count }], &[])?;
                    continue;
                } else if peer != 0 {
                    driver.exchange(&[], &[Transfer { peer, floats: relay, count }])?;
                }
                let floats = if peer == 0 { own } else { relay };
                for [flat, packed] in shares.pieces(share.clone()) {
                    let from = floats + 4 * (packed.start - share.start) as u64;
                    downloads.push((flat.start, driver.start_download(from, flat.len())?));
                }
            }
        }
        Ok(downloads)
    }

    /// No two ranks hold the same moments, so only the weights have anything to compare.
    pub fn checksum(&mut self, part: Part) -> Result<Checksum> {
        if part != Part::Weights {
            return Ok(Checksum::of(&[]));
        }
        let blocks = self.size.div_ceil(1 << 14).min(CHECKSUM_BLOCKS);
        let mut parts = vec![[0_u64; 2]; blocks];
        let Buffers { weights, results, .. } = &mut *self.buffers;
        results.fit_loosely(self.driver, size_of_val(&parts[..]))?;
        let arguments = [weights.address(), self.size as u64, results.address()];
        let launch = Launch::new("weights_checksum", [blocks, 1], 256).with(arguments);
        self.driver.launch(StreamId::Main, &launch)?;
        self.driver.download(results.address(), bytemuck::cast_slice_mut(&mut parts))?;
        Ok(Checksum {
            sum: parts.iter().map(|[sum, _]| *sum).fold(0, u64::wrapping_add),
            is_finite: parts.iter().all(|[_, not_finite]| *not_finite == 0),
        })
    }

    /// Makes room for the moments when they are first needed.
    pub fn buffer(&mut self, part: Part) -> Result<&Buffer> {
        let buffer = match part {
            Part::Weights => return Ok(&self.buffers.weights),
            Part::FirstMoments => &mut self.buffers.moments[0],
            Part::SecondMoments => &mut self.buffers.moments[1],
        };
        buffer.fit(self.driver, 4 * self.shares.owned_before(self.shares.buckets.len()))?;
        Ok(buffer)
    }
}
