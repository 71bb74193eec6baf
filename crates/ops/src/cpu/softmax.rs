//! The softmax of a block of attention's scores.
//!
//! They are held as `[keys, queries]`, one query to a vector lane. The softmax then runs down the
//! keys with no sum across lanes, and a key that a query does not see adds an exact zero, so a
//! query's result does not depend on which others share its block.

use std::array::from_fn;
use std::ops::Range;

use super::buffer::LINE;
use super::simd::{exp, vectorised};
use super::view::View;
use crate::mask::Mask;

/// One number for each query of a block.
type Lanes<T = f32> = [T; LINE];

/// A block has at most [`LINE`] queries. The lanes left over repeat the last.
pub(super) struct Block {
    pub queries: Range<usize>,
    /// Those that any of the queries sees.
    pub keys: Range<usize>,
    /// The first key of each query, and how many it sees.
    starts: Lanes<u32>,
    lengths: Lanes<u32>,
    /// What the scores are multiplied by.
    scale: f32,
    mask: Option<Mask>,
    /// The dropout index of each query's weight for key 0 in head 0.
    mask_indices: Lanes<u32>,
    heads: usize,
}

impl Block {
    pub fn new(
        queries: Range<usize>,
        spans: &[[u32; 2]],
        heads: usize,
        scale: f32,
        mask: Option<Mask>,
    ) -> Self {
        let query = |lane: usize| (queries.start + lane).min(queries.end - 1);
        let spans: Lanes<[u32; 2]> = from_fn(|lane| spans[query(lane)]);
        Self {
            keys: spans[0][0] as usize..spans[LINE - 1][1] as usize,
            starts: spans.map(|[start, _]| start),
            lengths: spans.map(|[start, end]| end - start),
            scale,
            mask,
            mask_indices: from_fn(|lane| Mask::attention_index(query(lane), 0, heads, 0)),
            heads,
            queries,
        }
    }

    /// `[keys, queries]`, without the lanes left over.
    pub fn used<'a>(&self, lanes: &'a [f32]) -> View<'a> {
        View::new(lanes, LINE).select(0..self.keys.len(), 0..self.queries.len())
    }

    /// Turns scores into weights after dropout, and gives the logarithms of the denominators.
    pub fn softmax(&self, head: usize, scores: &mut [Lanes]) -> Lanes {
        vectorised! {
            let mut most = [f32::NEG_INFINITY; LINE];
            for (key, scores) in self.each_key().zip(scores.iter_mut()) {
                *scores = self.visible(key, *scores);
                most = lanes(|i| if scores[i] > most[i] { scores[i] } else { most[i] });
            }
            let mut totals = [0.0; LINE];
            for (_, scores) in self.each_key().zip(scores.iter_mut()) {
                *scores = lanes(|i| exp(scores[i] - most[i]));
                totals = lanes(|i| totals[i] + scores[i]);
            }
            let shares = lanes(|i| 1.0 / totals[i]);
            for (key, weights) in self.each_key().zip(scores.iter_mut()) {
                let factors = self.factors(head, key);
                *weights = lanes(|i| weights[i] * shares[i] * factors[i]);
            }
            lanes(|i| most[i] + totals[i].ln())
        }
    }

    /// Turns scores into weights after dropout, and the gradient of those into that of the scores.
    pub fn softmax_backward(
        &self,
        head: usize,
        log_sums: Lanes,
        scores: &mut [Lanes],
        slopes: &mut [Lanes],
    ) {
        vectorised! {
            let mut means = [0.0; LINE];
            for ((key, weights), slopes) in self.each_key().zip(scores.iter_mut()).zip(slopes.iter_mut()) {
                let (scores, factors) = (self.visible(key, *weights), self.factors(head, key));
                *weights = lanes(|i| exp(scores[i] - log_sums[i]));
                *slopes = lanes(|i| slopes[i] * factors[i]);
                means = lanes(|i| weights[i].mul_add(slopes[i], means[i]));
            }
            for ((key, weights), slopes) in self.each_key().zip(scores.iter_mut()).zip(slopes.iter_mut()) {
                let factors = self.factors(head, key);
                *slopes = lanes(|i| self.scale * weights[i] * (slopes[i] - means[i]));
                *weights = lanes(|i| weights[i] * factors[i]);
            }
        }
    }

    /// Hides the keys from the compiler, which would otherwise spread them over the lanes in place of
    /// the queries, with slow gathers.
    #[inline(always)]
    fn each_key(&self) -> impl Iterator<Item = usize> {
        self.keys.clone().map(std::hint::black_box)
    }

    /// Scaled, and minus infinity for the queries that do not see `key`.
    #[inline(always)]
    fn visible(&self, key: usize, scores: Lanes) -> Lanes {
        let sees = |i: usize| (key as u32).wrapping_sub(self.starts[i]) < self.lengths[i];
        let hidden = lanes(|i| if sees(i) { 0.0 } else { f32::NEG_INFINITY });
        lanes(|i| scores[i].mul_add(self.scale, hidden[i]))
    }

    #[inline(always)]
    fn factors(&self, head: usize, key: usize) -> Lanes {
        let Some(mask) = self.mask else { return [1.0; LINE] };
        let offset = Mask::attention_index(0, head, self.heads, key);
        lanes(|i| mask.factor(self.mask_indices[i].wrapping_add(offset)))
    }
}

#[inline(always)]
fn lanes(lane: impl Fn(usize) -> f32) -> Lanes {
    let mut lanes = [0.0; LINE];
    for (index, value) in lanes.iter_mut().enumerate() {
        *value = lane(index);
    }
    lanes
}
