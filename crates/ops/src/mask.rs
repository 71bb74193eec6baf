//! Dropout as a pure function of a key and an element's index, the same on every back end.

use bytemuck::{Pod, Zeroable};

use crate::MAX_ROW;

/// One use of dropout. `kernels/common.cuh` holds its twin.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Mask {
    pub keys: [u32; 2],
    /// An element is kept if its hash is at least this.
    pub threshold: u32,
    /// What a kept element is multiplied by.
    pub scale: f32,
}

impl Mask {
    /// The mask of the `site`-th dropout on a tape.
    pub fn new(rate: f32, seed: u64, site: u64) -> Self {
        assert!((0.0..1.0).contains(&rate), "a dropout rate of {rate}");
        let key = scramble(scramble(seed).wrapping_add(site));
        Self {
            keys: [key as u32, (key >> 32) as u32],
            threshold: (f64::from(rate) * 2f64.powi(32)) as u32,
            scale: 1.0 / (1.0 - rate),
        }
    }

    /// A mask that drops nothing, and so only multiplies.
    pub fn scaling(scale: f32) -> Self {
        Self { keys: [0; 2], threshold: 0, scale }
    }

    /// `scale` or zero. A matrix's element has the index `row * columns + column`, wrapping.
    #[inline(always)]
    pub fn factor(&self, index: u32) -> f32 {
        // The second key enters between the rounds, so no mask is a shifted copy of another.
        let mut hash = index.wrapping_add(self.keys[0]);
        hash = (hash ^ (hash >> 16)).wrapping_mul(0x7feb_352d) ^ self.keys[1];
        hash = (hash ^ (hash >> 15)).wrapping_mul(0x846c_a68b);
        if hash >= self.threshold { self.scale } else { 0.0 }
    }

    /// The index of an attention weight. `query` and `key` count from the start of the batch.
    #[inline(always)]
    pub fn attention_index(query: usize, head: usize, heads: usize, key: usize) -> u32 {
        ((query * heads + head) * MAX_ROW + key) as u32
    }
}

/// SplitMix64's output function.
fn scramble(state: u64) -> u64 {
    let mut bits = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_drop_their_share_independently() {
        let dropped =
            |mask: Mask, shift: u32| (0..200_000).map(move |i| mask.factor(i + shift) == 0.0);
        let share =
            |flags: &mut dyn Iterator<Item = bool>| flags.filter(|&f| f).count() as f32 / 2e5;
        let mask = Mask::new(0.3, 1, 0);
        assert!((share(&mut dropped(mask, 0)) - 0.3).abs() < 0.005);
        for (other, shift) in
            [(Mask::new(0.3, 1, 1), 0), (Mask::new(0.3, 2, 0), 0), (mask, 1), (mask, 512)]
        {
            let both = share(&mut dropped(mask, 0).zip(dropped(other, shift)).map(|(a, b)| a && b));
            assert!((both - 0.09).abs() < 0.004, "{both} are dropped by both");
        }
    }
}
