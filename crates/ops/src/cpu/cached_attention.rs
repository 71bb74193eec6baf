//! Attention to a decoder's cache, one query at a time.
//!
//! In a search each hypothesis has one query and keys of its own, so the blocks of
//! [`super::attention`] would be nearly empty. This kernel reads the cache where it lies, and
//! leaves nothing for a backward pass.

use pulp::{Simd, WithSimd};

use super::buffer::LINE;
use super::instructions::arch;
use super::positions::Bias;
use super::simd::{add_scaled, dot_with, exp, prefetch_far};
use super::threads::each;
use super::view::{Operands, View};
use crate::program::{Attend, Data, Region};

/// How many queries make a task.
const TASK_QUERIES: usize = 16;
/// Nearly all models have heads of this size, so the loops are unrolled for it.
const USUAL_HEAD_SIZE: usize = 64;

/// Whether [`attend`] can run the call.
pub(super) fn serves(call: &Attend) -> bool {
    call.key.region == Region::Memory && call.mask.is_none()
}

pub(super) fn attend(call: &Attend, data: &Data, operands: &Operands) {
    let [query, key, value] = [call.query, call.key, call.value].map(|it| operands.read(it));
    let bias = Bias::new(call, data, operands);
    let (spans, key_rows) = (&data[call.key_spans], call.key_rows.map(|rows| &data[rows]));
    let (heads, scale) = (call.heads, f32::from_bits(call.scale));
    each(operands.write(call.output).row_blocks(TASK_QUERIES), |(queries, mut output)| {
        let (mut rows, mut scores, mut largest) = (Vec::new(), Vec::new(), vec![0.0; heads]);
        for (place, at) in queries.enumerate() {
            let keys = spans[at][0] as usize..spans[at][1] as usize;
            rows.clear();
            rows.extend(keys.clone().map(|key| key_rows.map_or(key, |it| it[key] as usize)));
            scores.clear();
            match &bias {
                None => scores.resize(keys.len() * heads, 0.0),
                Some(bias) => keys.for_each(|key| scores.extend(bias.of_pair(at, key))),
            }
            arch().dispatch(Query {
                query: query.row(at),
                key,
                value,
                scale,
                rows: &rows,
                scores: &mut scores,
                largest: &mut largest,
                output: output.row(place),
            });
        }
    });
}

struct Query<'a> {
    query: &'a [f32],
    key: View<'a>,
    value: View<'a>,
    scale: f32,
    /// The rows of the keys and values that it sees.
    rows: &'a [usize],
    /// `[rows, heads]`, which at first holds the bias.
    scores: &'a mut [f32],
    /// Room for each head's largest score.
    largest: &'a mut [f32],
    output: &'a mut [f32],
}

impl WithSimd for Query<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        match self.query.len() / self.largest.len() {
            USUAL_HEAD_SIZE => {
                self.weigh(simd, USUAL_HEAD_SIZE);
                self.mix_in_registers(simd);
            }
            size => {
                self.weigh(simd, size);
                self.mix(size);
            }
        }
    }
}

impl Query<'_> {
    /// Leaves the softmax's numerators in the scores.
    #[inline(always)]
    fn weigh(&mut self, simd: impl Simd, size: usize) {
        let heads = self.largest.len();
        self.largest.fill(f32::MIN);
        for (&row, scores) in self.rows.iter().zip(self.scores.chunks_exact_mut(heads)) {
            let (key, value) = (self.key.row(row), self.value.row(row));
            for (head, (score, most)) in scores.iter_mut().zip(&mut *self.largest).enumerate() {
                let [query, key, value] =
                    [self.query, key, value].map(|it| &it[head * size..][..size]);
                value.chunks(LINE).for_each(|line| prefetch_far(line.as_ptr()));
                *score = dot_with(simd, query, key).mul_add(self.scale, *score);
                *most = if *score > *most { *score } else { *most };
            }
        }
        for scores in self.scores.chunks_exact_mut(heads) {
            scores.iter_mut().zip(&*self.largest).for_each(|(score, most)| *score -= most);
        }
        for score in self.scores.iter_mut() {
            *score = exp(*score);
        }
    }

    #[inline(always)]
    fn mix(&mut self, size: usize) {
        let heads = self.largest.len();
        for (head, output) in self.output.chunks_exact_mut(size).enumerate() {
            let mut total = 0.0;
            output.fill(0.0);
            for (&row, weights) in self.rows.iter().zip(self.scores.chunks_exact(heads)) {
                add_scaled(output, weights[head], &self.value.row(row)[head * size..]);
                total += weights[head];
            }
            output.iter_mut().for_each(|sum| *sum /= total);
        }
    }

    /// [`Self::mix`], for heads of the usual size.
    #[inline(always)]
    fn mix_in_registers<S: Simd>(&mut self, simd: S) {
        let heads = self.largest.len();
        for (head, output) in self.output.as_chunks_mut().0.iter_mut().enumerate() {
            let (mut sums, mut total) = ([0.0; USUAL_HEAD_SIZE], 0.0);
            let (vectors, _) = S::as_mut_simd_f32s(&mut sums);
            for (&row, weights) in self.rows.iter().zip(self.scores.chunks_exact(heads)) {
                let values = &self.value.row(row).as_chunks::<USUAL_HEAD_SIZE>().0[head];
                for (sum, &value) in vectors.iter_mut().zip(S::as_simd_f32s(values).0) {
                    *sum = simd.mul_add_f32s(simd.splat_f32s(weights[head]), value, *sum);
                }
                total += weights[head];
            }
            vectors.iter_mut().for_each(|sum| *sum = simd.div_f32s(*sum, simd.splat_f32s(total)));
            *output = sums;
        }
    }
}
