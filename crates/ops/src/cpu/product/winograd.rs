//! Products with two multiply-adds for every three terms, for processors whose adders would idle.
//!
//! By Winograd's identity (1968), a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁, and the last two
//! terms are summed once for each row and each column. Zen 4 adds and multiplies on separate units,
//! so one such pair and one plain term take it two cycles in place of three.
//!
//! The identity is accurate only if a and b are of one size. So each row and column is first scaled
//! by a power of two, block by block. A row's bits still do not depend on the other rows.

mod strip;
mod tile;

use std::arch::x86_64::__cpuid;
use std::ops::Range;
use std::sync::LazyLock;

use bytemuck::cast_slice;
use pulp::x86::V4;

use self::strip::{pack, strip_lines};
use self::tile::Tile;
use super::{BLOCK_DEPTH, Factor, LEFT_BLOCK, Packed, Task};
use crate::cpu::buffer::{Buffer, LINE};
use crate::cpu::simd::{prefetch_far, vectorised};
use crate::cpu::threads::each;
use crate::cpu::view::{ViewMut, blocks};

/// One inner index of 16 rows of a left factor, or of 16 columns of a right one.
type Line = [f32; LINE];

/// How many strips are packed in one pass over a factor.
const GROUP: usize = 4;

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
