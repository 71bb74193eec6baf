//! The relative position bias of a block of attention's scores, which are `[keys, LINE]`.

use super::buffer::LINE;
use super::softmax::Block;
use super::view::{Operands, View};
use crate::program::{Attend, Data};

pub(super) struct Bias<'a> {
    table: View<'a>,
    queries: &'a [u32],
    keys: &'a [u32],
    buckets: &'a [u32],
    /// The softmax divides the scores by this, so the bias goes in multiplied by it.
    temperature: f32,
}

/// The bucket of each query of a block, for each of its keys. All heads share them.
pub(super) struct Buckets<'a> {
    bias: &'a Bias<'a>,
    queries: usize,
    of_pairs: Vec<u8>,
}

impl<'a> Bias<'a> {
    pub fn new(call: &Attend, data: &'a Data, operands: &'a Operands) -> Option<Self> {
        let bias = call.bias?;
        let [queries, keys, buckets] = [bias.queries, bias.keys, bias.buckets].map(|it| &data[it]);
        let temperature = f32::from_bits(call.scale).recip();
        Some(Self { table: operands.read(bias.table), queries, keys, buckets, temperature })
    }

    pub fn of(&self, block: &Block) -> Buckets<'_> {
        let queries = &self.queries[block.queries.clone()];
        let mut of_pairs = Vec::with_capacity(block.keys.len() * queries.len());
        for &key in &self.keys[block.keys.clone()] {
            of_pairs.extend(queries.iter().map(|&query| self.bucket(query, key) as u8));
        }
        Buckets { bias: self, queries: queries.len(), of_pairs }
    }

    /// Each head's bias for one query and key, which a scaled score takes as it is.
    pub fn of_pair(&self, query: usize, key: usize) -> &[f32] {
        self.table.row(self.bucket(self.queries[query], self.keys[key]) as usize)
    }

    /// Takes their positions.
    fn bucket(&self, query: u32, key: u32) -> u32 {
        let reach = self.buckets.len() as i32 / 2;
        self.buckets[((key as i32 - query as i32).clamp(-reach, reach) + reach) as usize]
    }
}

impl Buckets<'_> {
    pub fn add_to(&self, head: usize, scores: &mut [f32]) {
        let Bias { table, temperature, .. } = *self.bias;
        for (scores, buckets) in scores.chunks_mut(LINE).zip(self.of_pairs.chunks(self.queries)) {
            for (score, &bucket) in scores.iter_mut().zip(buckets) {
                *score += temperature * table.row(bucket.into())[head];
            }
        }
    }

    /// Adds the gradient of each score to that of its entry, in a flat table.
    pub fn add_gradient(&self, head: usize, slopes: &[f32], gradient: &mut [f32]) {
        let Bias { table, temperature, .. } = *self.bias;
        for (slopes, buckets) in slopes.chunks(LINE).zip(self.of_pairs.chunks(self.queries)) {
            for (slope, &bucket) in slopes.iter().zip(buckets) {
                gradient[usize::from(bucket) * table.columns() + head] += temperature * slope;
            }
        }
    }
}
