//! The innermost loops of the sparse products, over one strip of the dense factor.
//!
//! Each element of a product is one chain of fused multiply-adds, in the order of the entries.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::Pattern;
use crate::Precision;
use crate::cpu::buffer::LINE;
use crate::cpu::instructions::arch;
use crate::cpu::product::bf16::nearest;
use crate::cpu::simd::{add_scaled, prefetch};
use crate::cpu::tile::Onto;
use crate::cpu::view::ViewMut;

pub(super) const WORDS: usize = 64;
/// With two sums for each, so many vectors of words leave registers to spare on any processor.
const VECTORS: usize = 4;

/// A row of a strip. In bf16, word i has column i in its low half, and column `WORDS + i` in its
/// high half. Columns past the matrix are zeros.
pub(super) type Words = [f32; WORDS];

/// Fills `words` with `low`, and in bf16 with `high` too.
#[inline(always)]
pub(super) fn join(precision: Precision, low: &[f32], high: &[f32], words: &mut [f32]) {
    let (used, rest) = words.split_at_mut(low.len());
    if !rest.is_empty() {
        rest.fill(0.0);
    }
    if precision == Precision::F32 {
        return used.copy_from_slice(low);
    }
    for ((word, &low), &high) in used.iter_mut().zip(low).zip(high) {
        *word = f32::from_bits(nearest(low) >> 16 | nearest(high));
    }
    for (word, &low) in used[high.len()..].iter_mut().zip(&low[high.len()..]) {
        *word = f32::from_bits(nearest(low) >> 16);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Strip<'a> {
    pub rows: &'a [Words],
    pub precision: Precision,
}

impl Strip<'_> {
    /// `output = sparse · self + onto`, for some `rows` of the sparse matrix.
    pub fn multiply(
        self,
        pattern: &Pattern,
        rows: Range<usize>,
        values: &[f32],
        onto: Onto,
        output: ViewMut,
    ) {
        let product = Product { strip: self.rows, pattern, rows, values, onto, output };
        arch().dispatch(In(self.precision, product));
    }

    /// Adds the listed elements of `self · otherᵀ` to `values`, which are those of `rows`.
    pub fn add_samples(
        self,
        other: Self,
        pattern: &Pattern,
        rows: Range<usize>,
        values: &mut [f32],
    ) {
        let samples = Samples { left: self.rows, right: other.rows, pattern, rows, values };
        arch().dispatch(In(self.precision, samples));
    }
}

/// A loop that is compiled for one value in a word, and for two.
trait Kernel {
    fn run<S: Simd, const HALVES: usize>(self, simd: S);
}

struct In<K>(Precision, K);

impl<K: Kernel> WithSimd for In<K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.0 {
            Precision::F32 => self.1.run::<S, 1>(simd),
            Precision::Bf16 => self.1.run::<S, 2>(simd),
        }
    }
}

/// The values in the low or the high halves of some words.
#[inline(always)]
fn widen<S: Simd, const HALVES: usize>(simd: S, words: S::f32s, half: usize) -> S::f32s {
    let bits = simd.transmute_u32s_f32s(words);
    simd.transmute_f32s_u32s(match (HALVES, half) {
        (1, _) => bits,
        (_, 0) => simd.wrapping_dyn_shl_u32s(bits, simd.splat_u32s(16)),
        _ => simd.and_u32s(bits, simd.splat_u32s(0xffff_0000)),
    })
}

struct Product<'a> {
    strip: &'a [Words],
    pattern: &'a Pattern,
    rows: Range<usize>,
    values: &'a [f32],
    onto: Onto<'a>,
    output: ViewMut<'a>,
}

impl Kernel for Product<'_> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn run<S: Simd, const HALVES: usize>(mut self, simd: S) {
        let mut totals = [[0.0; WORDS]; HALVES];
        for (place, row) in self.rows.enumerate() {
            let entries = self.pattern.entries(row..row + 1);
            if entries.is_empty() && matches!(self.onto, Onto::Output) {
                continue;
            }
            self.output.row(place).chunks(LINE).for_each(|line| prefetch(line.as_ptr()));
            let (columns, values) = (&self.pattern.columns[entries.clone()], &self.values[entries]);
            for part in 0..WORDS / S::F32_LANES / VECTORS {
                let mut sums = [[simd.splat_f32s(0.0); VECTORS]; HALVES];
                for (&column, &value) in columns.iter().zip(values) {
                    let (words, _) = S::as_simd_f32s(&self.strip[column as usize]);
                    let factor = simd.splat_f32s(value);
                    for i in 0..VECTORS {
                        for half in 0..HALVES {
                            let terms = widen::<S, HALVES>(simd, words[part * VECTORS + i], half);
                            sums[half][i] = simd.mul_add_e_f32s(factor, terms, sums[half][i]);
                        }
                    }
                }
                for half in 0..HALVES {
                    let (vectors, _) = S::as_mut_simd_f32s(&mut totals[half]);
                    vectors[part * VECTORS..][..VECTORS].copy_from_slice(&sums[half]);
                }
            }
            let (output, totals) = (self.output.row(place), totals.as_flattened());
            match self.onto {
                Onto::Zero => output.copy_from_slice(&totals[..output.len()]),
                Onto::Output => add_scaled(output, 1.0, totals),
                Onto::Row(bias) => {
                    for ((output, total), bias) in output.iter_mut().zip(totals).zip(bias) {
                        *output = total + bias;
                    }
                }
            }
        }
    }
}

struct Samples<'a> {
    left: &'a [Words],
    right: &'a [Words],
    pattern: &'a Pattern,
    rows: Range<usize>,
    values: &'a mut [f32],
}

impl Kernel for Samples<'_> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn run<S: Simd, const HALVES: usize>(mut self, simd: S) {
        for row in self.rows {
            let columns = &self.pattern.columns[self.pattern.entries(row..row + 1)];
            let values =
                self.values.split_off_mut(..columns.len()).expect("each entry has a value");
            let left = self.left[row];
            let (left, _) = S::as_simd_f32s(&left);
            for (&column, value) in columns.iter().zip(values) {
                let (right, _) = S::as_simd_f32s(&self.right[column as usize]);
                let mut sums = simd.splat_f32s(0.0);
                for i in 0..WORDS / S::F32_LANES {
                    for half in 0..HALVES {
                        let left = widen::<S, HALVES>(simd, left[i], half);
                        let right = widen::<S, HALVES>(simd, right[i], half);
                        sums = simd.mul_add_e_f32s(left, right, sums);
                    }
                }
                *value += simd.reduce_sum_f32s(sums);
            }
        }
    }
}
