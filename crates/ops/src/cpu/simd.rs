//! Vector code, chosen at run time.
//!
//! Element-wise loops are plain Rust inside [`vectorised!`]. The compiler may not reorder a sum, so
//! reductions are spelled out here, in an order that depends only on the length.

use pulp::{Simd, WithSimd};

use super::instructions::arch;

/// Compiles a block for each instruction set, and runs the best. What the block calls must be
/// inlined to gain from it.
macro_rules! vectorised {
    ($($body:tt)*) => {
        $crate::cpu::simd::dispatch(#[inline(always)] || { $($body)* })
    };
}
pub(super) use vectorised;

/// The bound makes the closure an `FnOnce` itself. Any other kind would be called through a shim,
/// which is not inlined and so is compiled for the oldest processors.
#[inline(always)]
pub(super) fn dispatch<T>(body: impl FnOnce() -> T) -> T {
    arch().dispatch(body)
}

/// eˣ for x up to 88, within 3 parts in 10⁷. Results under 10⁻²⁰ are zero, so that no denormal
/// number, which some processors are slow on, comes of them.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    /// Adding it leaves a number's nearest integer, with the exponent's bias, in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    const LN_2_HIGH: f32 = std::f32::consts::LN_2;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

    // eˣ = 2ⁿ · eʳ, with |r| ≤ ln 2 / 2, and eʳ from its Taylor series.
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    let mut series = 1.0f32 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    let power = f32::from_bits(rounded.to_bits() << 23);
    if x < -46.0 { 0.0 } else { series * power }
}

/// 1 / (1 + e⁻ˣ), and never so small that a denormal number comes of it.
#[inline(always)]
pub(super) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(if x < -46.0 { 46.0 } else { -x }))
}

/// Asks for a cache line ahead of its use. Any address will do.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(super) fn prefetch(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

/// Prefetches into the second-level cache, for a use that is far off.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(super) fn prefetch_far(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}

/// `sums += factor · terms`
#[inline(always)]
pub(super) fn add_scaled(sums: &mut [f32], factor: f32, terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = factor.mul_add(*term, *sum);
    }
}

pub(super) fn sum(values: &[f32]) -> f32 {
    arch().dispatch(Reduce::<SUM>(values, values))
}

pub(super) fn dot(left: &[f32], right: &[f32]) -> f32 {
    arch().dispatch(Reduce::<DOT>(left, &right[..left.len()]))
}

pub(super) fn max(values: &[f32]) -> f32 {
    arch().dispatch(Reduce::<MAX>(values, values))
}

/// [`dot`], inlined in a caller that has chosen its vectors.
#[inline(always)]
pub(super) fn dot_with(simd: impl Simd, left: &[f32], right: &[f32]) -> f32 {
    Reduce::<DOT>(left, &right[..left.len()]).with_simd(simd)
}

/// A reduction keeps so many totals with vectors of any width, which gives all processors the same
/// bits. They fill two of the widest, so that a step need not wait for the one before.
const TOTALS: usize = 32;

const SUM: u8 = 0;
const DOT: u8 = 1;
const MAX: u8 = 2;

/// Only [`DOT`] reads the second slice.
struct Reduce<'a, const KIND: u8>(&'a [f32], &'a [f32]);

impl<const KIND: u8> Reduce<'_, KIND> {
    #[inline(always)]
    fn fold<S: Simd>(simd: S, total: S::f32s, left: S::f32s, right: S::f32s) -> S::f32s {
        match KIND {
            SUM => simd.add_f32s(total, left),
            DOT => simd.mul_add_f32s(left, right, total),
            _ => simd.max_f32s(total, left),
        }
    }
}

impl<const KIND: u8> WithSimd for Reduce<'_, KIND> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let ((left, left_tail), (right, right_tail)) =
            (self.0.as_chunks::<TOTALS>(), self.1.as_chunks::<TOTALS>());
        let mut totals = [if KIND == MAX { f32::NEG_INFINITY } else { 0.0 }; TOTALS];
        let (mut totals, _) = S::as_mut_simd_f32s(&mut totals);
        for (left, right) in left.iter().zip(right) {
            let (left, right) = (S::as_simd_f32s(left).0, S::as_simd_f32s(right).0);
            for (at, total) in totals.iter_mut().enumerate() {
                *total = Self::fold(simd, *total, left[at], right[at]);
            }
        }
        // The second half is added to the first, as it then is within a vector.
        for _ in 0..(TOTALS / S::F32_LANES).ilog2() {
            let (first, second) = totals.split_at_mut(totals.len() / 2);
            for (first, &second) in first.iter_mut().zip(&*second) {
                *first = match KIND {
                    MAX => simd.max_f32s(*first, second),
                    _ => simd.add_f32s(*first, second),
                };
            }
            totals = first;
        }
        if KIND == MAX {
            return left_tail.iter().copied().fold(simd.reduce_max_f32s(totals[0]), f32::max);
        }
        let total = simd.reduce_sum_f32s(totals[0]);
        let term = |(left, right): (&f32, &f32)| if KIND == DOT { left * right } else { *left };
        left_tail.iter().zip(right_tail).map(term).fold(total, |total, term| total + term)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_accurate_and_keeps_nan() {
        for step in -45_000..=45_000 {
            let x = step as f32 / 1000.0;
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "at {x}");
        }
        assert_eq!([0.0, -47.0, -1e30, f32::NEG_INFINITY].map(exp), [1.0, 0.0, 0.0, 0.0]);
        assert!(exp(f32::NAN).is_nan());
    }
}
