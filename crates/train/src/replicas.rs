//! Keeps the ranks of a stage in step: they vote on what to do, and compare their weights.

use mmt_ops::{Engine, Part, Reading};

use crate::{RankId, Result};

/// What a rank asks of all. Votes ride on a step's all-reduce and come back with its losses, so
/// every rank hears them after the same step, and no step waits for them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Votes {
    pub checkpoint: bool,
    pub stop: bool,
}

impl Votes {
    pub fn any(self) -> bool {
        self.checkpoint || self.stop
    }

    pub fn to_reading(self) -> Reading {
        Reading { loss: u8::from(self.checkpoint).into(), detail: u8::from(self.stop).into() }
    }

    /// Takes in one step's votes, summed over the ranks.
    pub fn count(&mut self, sum: Reading) {
        self.checkpoint |= sum.loss > 0.0;
        self.stop |= sum.detail > 0.0;
    }
}

/// The ranks whose weights, of which this rank's have the checksum `weights`, or whose moments differ
/// from rank 0's. Every rank must call it, and gets the same list.
pub(crate) fn mismatched_ranks(
    engine: &mut dyn Engine,
    id: RankId,
    weights: u64,
) -> Result<Vec<usize>> {
    if id == RankId::ALONE {
        return Ok(Vec::new());
    }
    let mut sum_of = |part| engine.checksum(part).map(|checksum| checksum.sum);
    let sums = [weights, sum_of(Part::FirstMoments)?, sum_of(Part::SecondMoments)?];
    // Each rank fills its own row with bytes, which the sum with the others' zeros leaves exact.
    let own = sums.map(|sum| sum.to_le_bytes().map(f32::from));
    let mut rows = vec![Default::default(); id.ranks];
    rows[id.rank] = own;
    engine.sum_values(rows.as_flattened_mut().as_flattened_mut())?;
    Ok((1..id.ranks).filter(|&rank| rows[rank] != rows[0]).collect())
}
