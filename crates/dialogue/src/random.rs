//! Counter-based randomness: any draw is found from its key, without the draws before it.

use sha2::{Digest, Sha256};

/// The `counter`th output of SplitMix64 from `key`. It serves as a draw or as a further key.
pub fn mix(key: u64, counter: u64) -> u64 {
    let mut bits = key.wrapping_add(counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A draw from `0..length`.
pub fn below(length: usize, key: u64, counter: u64) -> usize {
    ((u128::from(mix(key, counter)) * length as u128) >> 64) as usize
}

/// The first 64 bits of the text's SHA-256.
pub fn hash(text: &str) -> u64 {
    Sha256::digest(text)[..8].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Where the shuffle of `0..length` named by `key` sends `index`.
///
/// A Feistel network permutes the enclosing power of four, and is applied again until the result
/// is in range, which takes at most four passes on average.
pub fn permute(index: usize, length: usize, key: u64) -> usize {
    debug_assert!(index < length);
    let half_bits = length.next_power_of_two().trailing_zeros().div_ceil(2);
    let mask = (1 << half_bits) - 1;
    let mut value = index as u64;
    loop {
        let (mut left, mut right) = (value >> half_bits, value & mask);
        for round in 0..4 {
            (left, right) = (right, left ^ (mix(key, right << 2 | round) & mask));
        }
        value = left << half_bits | right;
        if value < length as u64 {
            return value as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn permute_is_a_bijection_of_any_length() {
        for length in (1..70).chain([255, 256, 257, 1000, 4097]) {
            let mut images: Vec<_> = (0..length).map(|index| permute(index, length, 7)).collect();
            images.sort_unstable();
            assert!(images.into_iter().eq(0..length), "length {length}");
        }
    }

    #[test]
    fn permute_sends_an_index_everywhere_about_as_often() {
        for length in [2, 3, 10, 50] {
            let mut visits = vec![0; length];
            for key in 0..1000 * length as u64 {
                visits[permute(1, length, mix(0, key))] += 1;
            }
            assert!(visits.iter().all(|count| (800..1200).contains(count)), "{visits:?}");
        }
    }
}
