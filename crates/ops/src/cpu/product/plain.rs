//! Products with one multiply-add for each term, on any processor.

use std::ops::Range;

use super::{BLOCK_DEPTH, Factor, LEFT_BLOCK, Packed, Task};
use crate::cpu::buffer::Buffer;
use crate::cpu::threads::each;
use crate::cpu::tile::{Left, TILE_ROWS, multiply, tile_columns};
use crate::cpu::view::{View, ViewMut, blocks};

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

    fn block(&self, _: usize) -> [usize; 2] {
        [8 * TILE_ROWS, 256]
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
                let left = if task.left.transposed {
                    Left::Plain(task.left.select(depths.clone(), rows.clone()))
                } else {
                    // These rows would evict each other from the cache.
                    let block = buffer.resize(depths.len() * rows.len());
                    task.left.copy_to(
                        depths.clone(),
                        rows.clone(),
                        ViewMut::new(block, rows.len()),
                    );
                    Left::Transposed(View::new(block, rows.len()))
                };
                for part in blocks(columns.len(), self.width) {
                    let panel = columns.start + part.start..columns.start + part.end;
                    let (onto, relu) = task.ends(&depths, panel.clone());
                    let right = self.select(depths.clone(), panel);
                    multiply(left, right, onto, relu, output.select(0..rows.len(), part));
                }
            }
        });
    }
}
