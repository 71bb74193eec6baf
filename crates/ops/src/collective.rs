//! The order in which ranks sum their gradients, and how CPU ranks do it.

use std::ops::Range;
use std::time::Duration;

use crate::Result;

/// The largest subtrees that make up `shards`, from the left.
///
/// Every fused back end adds shards in one fixed tree. A subtree is a run of 2ᵏ shards that starts
/// at a multiple of 2ᵏ, and its sum is that of its two halves. The largest subtrees are added last,
/// from the right: 7 shards give `((0 + 1) + (2 + 3)) + ((4 + 5) + 6)`.
pub fn subtrees(mut shards: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let height = shards.len().checked_ilog2()?.min(shards.start.trailing_zeros());
        let node = shards.start..shards.start + (1 << height);
        shards.start = node.end;
        Some(node)
    })
}

/// The part of `count` things that falls to one of `ranks`. The parts are in rank order, and as
/// even as can be.
pub fn share(count: usize, rank: usize, ranks: usize) -> Range<usize> {
    count * rank / ranks..count * (rank + 1) / ranks
}

/// Sums one buffer per shard, over all ranks. Every rank makes the same calls to the `sum`s.
pub trait Collective {
    /// A zeroed buffer of `size` floats for the gradient of this rank's next shard. The buffer
    /// handed out before it is complete by now.
    fn next_shard(&mut self, size: usize) -> Result<&mut [f32]>;

    /// Ends the update, and gives the sum over all its shards.
    fn sum_shards(&mut self) -> Result<&[f32]>;

    /// Replaces a few values by their sums over the ranks.
    fn sum_values(&mut self, values: &mut [f32]) -> Result<()>;

    /// How long all calls of `sum_shards` have waited for the other ranks and the network.
    fn waited(&self) -> Duration {
        Duration::ZERO
    }
}

/// The collective of a lone process, for inference and tests. It adds shards as they come.
#[derive(Default)]
pub struct Alone {
    total: Vec<f32>,
    started: bool,
}

impl Collective for Alone {
    fn next_shard(&mut self, size: usize) -> Result<&mut [f32]> {
        if !std::mem::replace(&mut self.started, true) {
            self.total.clear();
            self.total.resize(size, 0.0);
        }
        Ok(&mut self.total)
    }

    fn sum_shards(&mut self) -> Result<&[f32]> {
        self.started = false;
        Ok(&self.total)
    }

    fn sum_values(&mut self, _: &mut [f32]) -> Result<()> {
        Ok(())
    }
}
