//! Rounds a row of either factor to integers from −127 to 127.

use pulp::{Simd, WithSimd};

use crate::cpu::buffer::LINE;
use crate::cpu::instructions::arch;

/// How many values [`Rotate`] mixes with each other.
const MIXED: usize = 16;

/// Rotates `values`, fills `integers` with them and then with zeros, and gives what 1 stands for.
#[inline(always)]
pub(super) fn round(values: &mut [f32], integers: &mut [i8]) -> f32 {
    /// Adding it leaves a number's nearest integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    /// A row of zeros needs a scale too.
    const LEAST: f32 = 1e-30;

    arch().dispatch(Rotate(values));
    // Magnitudes have the order of their bits, with NaN as the largest.
    let most = values.iter().fold(LEAST.to_bits(), |most, value| most.max(value.abs().to_bits()));
    let (most, (used, padding)) = (f32::from_bits(most), integers.split_at_mut(values.len()));
    let factor = 127.0 / most;
    for (integer, value) in used.iter_mut().zip(&*values) {
        *integer = (value * factor + ROUNDER).to_bits() as i8;
    }
    padding.fill(0);
    most / 127.0
}

/// The Hadamard transform, as in QuaRot (Ashkboos et al., 2024). It mixes values that lie a line
/// apart, and leaves those after the last whole block as they are.
///
/// The dot product of two rows stays the same if both are rotated. But an outlier is spread over
/// [`MIXED`] values, so it no longer forces a coarse scale on its whole row.
struct Rotate<'a>(&'a mut [f32]);

impl WithSimd for Rotate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (per_line, shrink) =
            (LINE / S::F32_LANES, simd.splat_f32s((MIXED as f32).sqrt().recip()));
        for block in self.0.as_chunks_mut::<{ MIXED * LINE }>().0 {
            let (block, _) = S::as_mut_simd_f32s(block);
            for first in 0..per_line {
                let mut vectors = [shrink; MIXED];
                for (line, vector) in vectors.iter_mut().enumerate() {
                    *vector = simd.mul_f32s(block[line * per_line + first], shrink);
                }
                for _ in 0..MIXED.ilog2() {
                    let before = vectors;
                    for (pair, &[a, b]) in before.as_chunks().0.iter().enumerate() {
                        vectors[pair] = simd.add_f32s(a, b);
                        vectors[pair + MIXED / 2] = simd.sub_f32s(a, b);
                    }
                }
                for (line, vector) in vectors.into_iter().enumerate() {
                    block[line * per_line + first] = vector;
                }
            }
        }
    }
}
