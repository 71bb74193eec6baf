//! Products with two multiply-adds for every three terms, for processors whose adders would idle.
//!
//! By Winograd's identity (1968), a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁, and the last two
//! terms are summed once for each row and each column. Zen 4 adds and multiplies on separate units,
//! so one such pair and one plain term take it two cycles in place of three.
//!
//! The identity is accurate only if a and b are of one size. So each row and column is first scaled
//! by a power of two, block by block. A row's bits still do not depend on the other rows.

use std::arch::x86_64::__cpuid;
use std::ops::Range;
use std::sync::LazyLock;

use bytemuck::{cast, cast_slice, cast_slice_mut};
use pulp::x86::V4;
use pulp::{Simd, f32x16};

use super::{BLOCK_DEPTH, Factor, LEFT_BLOCK, Packed, Task};
use crate::cpu::buffer::{Buffer, LINE};
use crate::cpu::simd::{prefetch, prefetch_far, vectorised};
use crate::cpu::threads::each;
use crate::cpu::tile::Onto;
use crate::cpu::view::{View, ViewMut, blocks};

/// One inner index of 16 rows of a left factor, or of 16 columns of a right one.
type Line = [f32; LINE];

/// How many strips are packed in one pass over a factor.
const GROUP: usize = 4;

/// A strip holds its scales, its sums of paired terms, and a block's lines padded to whole triples.
fn strip_lines(depth: usize) -> usize {
    2 + depth.next_multiple_of(3)
}

/// A right factor: for each block of the inner index, all its strips.
pub(super) struct Strips {
    simd: V4,
    floats: Buffer,
    /// The floats of a whole block.
    block_len: usize,
}

impl Strips {
    pub fn new() -> Option<Self> {
        V4::try_new().map(|simd| Self { simd, floats: Buffer::default(), block_len: 0 })
    }

    /// On Zen 4, which is the only processor of family 25 that has AVX-512.
    pub fn where_faster() -> Option<Self> {
        static FAMILY: LazyLock<u32> = LazyLock::new(|| {
            let signature = __cpuid(1).eax;
            (signature >> 8 & 0xf) + (signature >> 20 & 0xff)
        });
        Self::new().filter(|_| *FAMILY == 25)
    }
}

impl Packed for Strips {
    fn pack(&mut self, right: Factor) {
        let ([depth, columns], simd) = (right.shape(), self.simd);
        let width = columns.next_multiple_of(LINE);
        self.block_len = width * strip_lines(BLOCK_DEPTH);
        let len = blocks(depth, BLOCK_DEPTH).map(|inner| width * strip_lines(inner.len())).sum();
        let parts = self.floats.resize(len).chunks_mut(self.block_len);
        let groups = parts.zip(blocks(depth, BLOCK_DEPTH)).flat_map(|(block, inner)| {
            let groups = block.chunks_mut(GROUP * LINE * strip_lines(inner.len()));
            groups.zip(blocks(columns, GROUP * LINE)).map(move |part| (inner.clone(), part))
        });
        each(groups, |(inner, (group, outer))| pack(simd, right, inner, outer, group));
    }

    fn block(&self, rows: usize) -> [usize; 2] {
        // Each block packs its left rows again, so it is wide if the rows make enough tasks.
        [GROUP * LINE, if rows >= 256 { 512 } else { 256 }]
    }

    fn multiply(
        &self,
        task: &Task,
        rows: Range<usize>,
        columns: Range<usize>,
        mut output: ViewMut,
    ) {
        let [depth, _] = task.left.shape();
        let inners = blocks(depth, BLOCK_DEPTH);
        LEFT_BLOCK.with_borrow_mut(|buffer| {
            for (inner, block) in inners.zip(self.floats.chunks(self.block_len)) {
                let lines = strip_lines(inner.len());
                let lefts = buffer.resize(rows.len().next_multiple_of(LINE) * lines);
                pack(self.simd, task.left, inner.clone(), rows.clone(), lefts);
                let rights: &[Line] = cast_slice(&block[columns.start * lines..]);
                // Each tile asks for its share of the next left block.
                let next = inner.end..depth.min(inner.end + BLOCK_DEPTH);
                let next = task.left.select(next, rows.clone());
                let tiles = rows.len().div_ceil(LINE) * columns.len().div_ceil(LINE);
                let mut shares = blocks(next.rows(), next.rows().div_ceil(tiles).max(1));
                vectorised! {
                    for (left, down) in cast_slice(lefts).chunks(lines).zip(blocks(rows.len(), LINE)) {
                        for (right, across) in rights.chunks(lines).zip(blocks(columns.len(), LINE)) {
                            for row in shares.next().unwrap_or_default() {
                                next.row(row).chunks(LINE).for_each(|line| prefetch_far(line.as_ptr()));
                            }
                            let place = columns.start + across.start..columns.start + across.end;
                            let (onto, relu) = task.ends(&inner, place);
                            let tile = Tile { simd: self.simd, left, right, onto, relu };
                            tile.run(output.select(down.clone(), across));
                        }
                    }
                }
            }
        });
    }
}

/// Fills `floats` with the strips of `outer`.
fn pack(simd: V4, factor: Factor, inner: Range<usize>, outer: Range<usize>, floats: &mut [f32]) {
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

/// At most 16 rows by 16 columns of the output.
#[derive(Clone, Copy)]
struct Tile<'a> {
    simd: V4,
    left: &'a [Line],
    right: &'a [Line],
    onto: Onto<'a>,
    relu: bool,
}

impl Tile<'_> {
    #[inline(always)]
    fn run(self, output: ViewMut) {
        match (output.rows(), output.columns()) {
            (LINE, LINE) => self.whole::<LINE>(output),
            (4, LINE) => self.whole::<4>(output),
            _ => self.ragged(output),
        }
    }

    /// Works on a copy that has whole lines.
    #[inline(never)]
    fn ragged(self, mut output: ViewMut) {
        let (mut lines, mut bias) = ([[0.0; LINE]; LINE], [0.0; LINE]);
        let (rows, columns) = (output.rows(), output.columns());
        let mut tile = self;
        match self.onto {
            Onto::Zero => {}
            Onto::Row(row) => {
                bias[..columns].copy_from_slice(row);
                tile.onto = Onto::Row(&bias);
            }
            Onto::Output => {
                (0..rows).for_each(|i| lines[i][..columns].copy_from_slice(output.row(i)))
            }
        }
        let copy = ViewMut::new(lines.as_flattened_mut(), LINE);
        vectorised! {
            match rows {
                ..=4 => tile.whole::<4>(copy),
                5..=8 => tile.whole::<8>(copy),
                _ => tile.whole::<LINE>(copy),
            }
        }
        (0..rows).for_each(|i| output.row(i).copy_from_slice(&lines[i][..columns]));
    }

    /// Each step has its own loop, short enough to be unrolled, or the sums would leave their
    /// registers.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn whole<const ROWS: usize>(self, mut output: ViewMut) {
        let Self { simd, left, right, onto, relu } = self;
        let mut output = output.select(0..ROWS, 0..LINE);
        for i in 0..ROWS {
            prefetch(output.row(i).as_ptr());
        }
        let mut sums = sums::<ROWS>(simd, left, right);
        let zero = simd.splat_f32s(0.0);
        let load = |floats: &[f32]| bytemuck::pod_read_unaligned(cast_slice(floats));
        for i in 0..ROWS {
            let scales = simd.mul_f32s(simd.splat_f32s(left[0][i]), cast(right[0]));
            sums[i] = simd.mul_f32s(sums[i], scales);
        }
        match onto {
            Onto::Zero => {}
            Onto::Row(bias) => {
                for i in 0..ROWS {
                    sums[i] = simd.add_f32s(sums[i], load(bias));
                }
            }
            Onto::Output => {
                for i in 0..ROWS {
                    sums[i] = simd.add_f32s(sums[i], load(output.row(i)));
                }
            }
        }
        if relu {
            for sum in &mut sums {
                // Unlike a maximum, this keeps a NaN.
                *sum = simd.select_f32s(simd.less_than_f32s(*sum, zero), zero, *sum);
            }
        }
        for i in 0..ROWS {
            output.row(i).copy_from_slice(&cast::<_, Line>(sums[i]));
        }
    }
}

/// A tile is one vector wide, so that each left value is used once and is read by the instruction
/// that uses it. A broadcast of its own would take an adder's turn.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn sums<const ROWS: usize>(simd: V4, left: &[Line], right: &[Line]) -> [f32x16; ROWS] {
    let mut sums = [cast(right[1]); ROWS];
    for i in 0..ROWS {
        sums[i] = simd.add_f32s(sums[i], simd.splat_f32s(left[1][i]));
    }
    for (a, b) in left[2..].as_chunks::<3>().0.iter().zip(right[2..].as_chunks::<3>().0) {
        let b: [f32x16; 3] = cast(*b);
        for i in 0..ROWS {
            let first = simd.add_f32s(simd.splat_f32s(a[0][i]), b[1]);
            let second = simd.add_f32s(simd.splat_f32s(a[1][i]), b[0]);
            sums[i] = simd.mul_add_f32s(simd.splat_f32s(a[2][i]), b[2], sums[i]);
            sums[i] = simd.mul_add_f32s(first, second, sums[i]);
        }
    }
    sums
}
