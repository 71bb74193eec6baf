//! Adds the shards' buffers in the fixed tree of [`mmt_ops::subtrees`].

use std::ops::Range;

use rayon::prelude::*;

/// Floats that one thread handles at a time.
const CHUNK: usize = 1 << 16;

/// Adds up subtrees as they come, from the left. It holds O(log shards) buffers, and reuses them.
#[derive(Default)]
pub(super) struct Tree {
    /// The largest subtrees of the shards pushed so far, and their sums.
    nodes: Vec<(Range<usize>, Vec<f32>)>,
    spare: Vec<Vec<f32>>,
}

impl Tree {
    /// A buffer with any contents.
    pub fn buffer(&mut self, size: usize) -> Vec<f32> {
        let mut buffer = self.spare.pop().unwrap_or_default();
        buffer.resize(size, 0.0);
        buffer
    }

    pub fn zeroed_buffer(&mut self, size: usize) -> Vec<f32> {
        let mut buffer = self.buffer(size);
        buffer.par_chunks_mut(CHUNK).for_each(|chunk| chunk.fill(0.0));
        buffer
    }

    pub fn recycle(&mut self, buffer: Vec<f32>) {
        self.spare.push(buffer);
    }

    /// Takes the sum of the next subtree.
    pub fn push(&mut self, mut node: Range<usize>, mut sum: Vec<f32>) {
        while let Some((left, left_sum)) = self.nodes.pop_if(|(left, _)| {
            left.len() == node.len() && left.start.is_multiple_of(2 * left.len())
        }) {
            node.start = left.start;
            sum = self.add(left_sum, sum);
        }
        self.nodes.push((node, sum));
    }

    pub fn sums(&self) -> impl Iterator<Item = &[f32]> {
        self.nodes.iter().map(|(_, sum)| sum.as_slice())
    }

    /// The sum of all that was pushed, which leaves the tree empty.
    pub fn total(&mut self) -> Vec<f32> {
        let (_, mut total) = self.nodes.pop().expect("an update has a shard");
        while let Some((_, left)) = self.nodes.pop() {
            total = self.add(left, total);
        }
        total
    }

    pub fn clear(&mut self) {
        self.spare.extend(self.nodes.drain(..).map(|(_, sum)| sum));
    }

    fn add(&mut self, mut left: Vec<f32>, right: Vec<f32>) -> Vec<f32> {
        left.par_chunks_mut(CHUNK).zip(right.par_chunks(CHUNK)).for_each(|(left, right)| {
            left.iter_mut().zip(right).for_each(|(left, right)| *left += right);
        });
        self.recycle(right);
        left
    }
}
