//! Products with one multiply-add for each term, on any processor.

use std::ops::Range;

use super::{BLOCK_DEPTH, Factor, LEFT_BLOCK, Packed, Task};
use crate::cpu::buffer::{Buffer, LINE};
use crate::cpu::copy::transpose;
use crate::cpu::threads::each;
use crate::cpu::tile::{Left, TILE_ROWS, multiply, tile_columns};
use crate::cpu::view::{View, ViewMut, blocks};

/// So many rows of a left factor, a block deep, fill half of a second-level cache of 512 KB.
const BLOCK_ROWS: usize = 256;

/// A right factor, cut into strips as wide as a tile, each of which is contiguous.
#[derive(Default)]
pub(super) struct Panels {
    floats: Buffer,
    depth: usize,
    width: usize,
}

impl Panels {
    /// `columns` start a panel, and end within it.
    fn select(&self, rows: Range<usize>, columns: Range<usize>) -> View<'_> {
        let panel = &self.floats[columns.start * self.depth..][..self.depth * self.width];
        View::new(panel, self.width).select(rows, 0..columns.len())
    }
}

impl Packed for Panels {
    fn pack(&mut self, right: Factor) {
        let [depth, columns] = right.shape();
        let width = tile_columns();
        (self.depth, self.width) = (depth, width);
        let floats = self.floats.resize(depth * columns.next_multiple_of(width));
        each(floats.chunks_mut(depth * width).zip(blocks(columns, width)), |(panel, columns)| {
            right.copy_to(0..depth, columns, ViewMut::new(panel, width));
        });
    }

    fn block(&self, rows: usize) -> [usize; 2] {
        // Each block reads its panels from afar, so it is tall if the threads still get even shares.
        let count = rows.div_ceil(BLOCK_ROWS).next_multiple_of(rayon::current_num_threads());
        let height = rows.div_ceil(count).next_multiple_of(TILE_ROWS).max(8 * TILE_ROWS);
        [height, if rows >= BLOCK_ROWS { 512 } else { 256 }]
    }

    fn multiply(
        &self,
        task: &Task,
        rows: Range<usize>,
        columns: Range<usize>,
        mut output: ViewMut,
    ) {
        LEFT_BLOCK.with_borrow_mut(|buffer| {
            for depths in blocks(self.depth, BLOCK_DEPTH) {
                let mut left = task.left.select(depths.clone(), rows.clone());
                if !task.left.transposed {
                    // A line between rows keeps them from evicting each other from the cache.
                    let stride = depths.len().next_multiple_of(LINE) + LINE;
                    let block = buffer.resize(rows.len() * stride);
                    transpose(left, ViewMut::new(block, stride));
                    left = View::new(block, stride).select(0..rows.len(), 0..depths.len());
                }
                for part in blocks(columns.len(), self.width) {
                    let panel = columns.start + part.start..columns.start + part.end;
                    let (onto, relu) = task.ends(&depths, panel.clone());
                    let right = self.select(depths.clone(), panel);
                    let output = output.select(0..rows.len(), part);
                    multiply(Left::Plain(left), right, onto, relu, output);
                }
            }
        });
    }
}
