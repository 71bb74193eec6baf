//! How CPU ranks sum their gradients.

use crate::Result;

/// Sums one buffer per shard, over all ranks. Every rank makes the same calls to the `sum`s.
pub trait Collective {
    /// A zeroed buffer of `size` floats for the gradient of this rank's next shard. The buffer
    /// handed out before it is complete by now.
    fn next_shard(&mut self, size: usize) -> Result<&mut [f32]>;

    /// Ends the update, and gives the sum over all its shards.
    fn sum_shards(&mut self) -> Result<&[f32]>;

    /// Replaces a few values by their sums over the ranks.
    fn sum_values(&mut self, values: &mut [f32]) -> Result<()>;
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
