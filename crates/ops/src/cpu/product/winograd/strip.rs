//! Lays out and scales a factor, 16 rows or columns to a strip.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use pulp::x86::V4;
use pulp::{Simd, f32x16};

use super::{Factor, Line};
use crate::cpu::buffer::LINE;
use crate::cpu::simd::{prefetch, vectorised};
use crate::cpu::view::{View, ViewMut, blocks};

/// A strip holds its scales, its sums of paired terms, and a block's lines padded to whole triples.
pub(super) fn strip_lines(depth: usize) -> usize {
    2 + depth.next_multiple_of(3)
}

/// Fills `floats` with the strips of `outer`.
pub(super) fn pack(
    simd: V4,
    factor: Factor,
    inner: Range<usize>,
    outer: Range<usize>,
    floats: &mut [f32],
) {
    let (depth, lines) = (inner.len(), strip_lines(inner.len()));
    let strips: &mut [Line] = cast_slice_mut(floats);
    let whole = if factor.transposed { 0 } else { outer.len() / LINE };
    if whole > 0 {
        side_by_side(factor.select(inner.clone(), outer.clone()), strips);
    }
    for (at, (strip, part)) in strips.chunks_mut(lines).zip(blocks(outer.len(), LINE)).enumerate() {
        if at >= whole {
            let part = outer.start + part.start..outer.start + part.end;
            let body = strip[2..2 + depth].as_flattened_mut();
            factor.copy_to(inner.clone(), part, ViewMut::new(body, LINE));
        }
        strip[2 + depth..].fill([0.0; LINE]);
        vectorised!(scale(simd, cast_slice_mut(strip)));
    }
}

/// Copies all whole strips in one pass over the rows, which may lie far apart.
fn side_by_side(input: View, strips: &mut [Line]) {
    const ROWS_AHEAD: usize = 12;
    let lines = strip_lines(input.rows());
    vectorised! {
        for row in 0..input.rows() {
            for (strip, line) in input.row(row).as_chunks::<LINE>().0.iter().enumerate() {
                prefetch(line.as_ptr().wrapping_add(ROWS_AHEAD * input.stride()));
                strips[strip * lines + 2 + row] = *line;
            }
        }
    }
}

/// Brings the largest value of each lane to between 1 and 2, and fills in the strip's first lines.
#[inline(always)]
fn scale(simd: V4, strip: &mut [f32x16]) {
    let (head, body) = strip.split_at_mut(2);
    let (triples, _) = body.as_chunks_mut::<3>();
    let (zero, exponent) = (simd.splat_f32s(0.0), simd.splat_f32s(f32::INFINITY));
    let mut most = zero;
    for &[x, y, z] in &*triples {
        let pair = simd.max_f32s(simd.and_f32s(x, exponent), simd.and_f32s(y, exponent));
        most = simd.max_f32s(most, simd.max_f32s(pair, simd.and_f32s(z, exponent)));
    }
    // A lane of zeros has the scale 0, and so gives exact zeros. One that is not finite gives NaN.
    let inverse = simd.div_f32s(simd.splat_f32s(1.0), most);
    let inverse = simd.select_f32s(simd.equal_f32s(most, zero), zero, inverse);
    let mut pairs = zero;
    for triple in triples {
        for line in &mut *triple {
            *line = simd.mul_f32s(*line, inverse);
        }
        pairs = simd.mul_add_f32s(triple[0], triple[1], pairs);
    }
    head.copy_from_slice(&[most, simd.neg_f32s(pairs)]);
}
