//! A right factor, laid out for the tiles that multiply by it.

use std::cell::RefCell;
use std::ops::Range;

use super::{Factor, Task, bf16};
use crate::Precision;
use crate::cpu::buffer::Buffer;
use crate::cpu::copy::{copy, laid_out, transpose};
use crate::cpu::threads::each;
use crate::cpu::tile::{Left, Onto, Pairs, TILE_ROWS, Tiles, tile_columns};
use crate::cpu::view::{View, ViewMut, blocks};

/// The floats along the inner index that are summed before the output is touched. Only this
/// shapes the rounding.
const BLOCK_DEPTH: usize = 256;
/// So many rows of a left factor, a block deep, fill half of a second-level cache of 512 KB.
const BLOCK_ROWS: usize = 256;

thread_local! {
    static SCRATCH: RefCell<Buffer> = RefCell::default();
}

/// What the floats of a laid-out factor hold.
#[derive(Clone, Copy)]
pub(super) enum Elements {
    F32,
    /// Values that are rounded to bf16, for a processor that can only multiply f32s.
    Rounded,
    /// Two bf16 values each.
    Paired(Pairs),
}

impl Elements {
    pub fn new(precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32,
            Precision::Bf16 => Pairs::detect().map_or(Self::Rounded, Self::Paired),
        }
    }

    fn per_float(self) -> usize {
        if matches!(self, Self::Paired(_)) { 2 } else { 1 }
    }
}

/// It is cut into strips as wide as a tile, each of which is contiguous.
pub(super) struct Panels {
    elements: Elements,
    floats: Buffer,
    /// The shape of a panel, in floats.
    depth: usize,
    width: usize,
}

impl Panels {
    pub fn new(elements: Elements) -> Self {
        Self { elements, floats: Buffer::default(), depth: 0, width: tile_columns() }
    }

    pub fn pack(&mut self, right: Factor) {
        let ([terms, columns], elements, width) = (right.shape(), self.elements, self.width);
        let depth = terms.div_ceil(elements.per_float());
        self.depth = depth;
        let floats = self.floats.resize(depth * columns.next_multiple_of(width));
        each(floats.chunks_mut(depth * width).zip(blocks(columns, width)), |(panel, columns)| {
            let (block, mut output) =
                (right.select(0..terms, columns.clone()), ViewMut::new(panel, width));
            match (elements, right.transposed) {
                (Elements::Paired(_), true) => SCRATCH.with_borrow_mut(|buffer| {
                    let pairs = laid_out(buffer, [columns.len(), depth], |floats, stride| {
                        bf16::pair_columns(block, ViewMut::new(floats, stride));
                    });
                    transpose(pairs, output);
                }),
                (Elements::Paired(_), false) => bf16::pair_rows(block, output),
                (_, true) => transpose(block, output),
                (_, false) => copy(block, output.select(0..depth, 0..columns.len())),
            }
            if matches!(elements, Elements::Rounded) {
                bf16::round(panel);
            }
        });
    }

    /// The rows and columns of one thread's part of an output of this shape.
    pub fn block(&self, rows: usize, columns: usize) -> [usize; 2] {
        // Each block reads its panels from afar, so it is tall if the threads still get even shares.
        let count = rows.div_ceil(BLOCK_ROWS).next_multiple_of(rayon::current_num_threads());
        let height = rows.div_ceil(count).next_multiple_of(TILE_ROWS).max(8 * TILE_ROWS);
        let widest = self.elements.per_float() * if rows >= BLOCK_ROWS { 512 } else { 256 };
        // Where the rows are too few for all threads, the columns are shared out as well.
        let across = rayon::current_num_threads().div_ceil(rows.div_ceil(height));
        [height, widest.min(columns.div_ceil(across).next_multiple_of(self.width))]
    }

    pub fn multiply(
        &self,
        task: &Task,
        rows: Range<usize>,
        columns: Range<usize>,
        mut output: ViewMut,
    ) {
        let ([terms, _], per_float) = (task.left.shape(), self.elements.per_float());
        SCRATCH.with_borrow_mut(|buffer| {
            for depths in blocks(self.depth, BLOCK_DEPTH) {
                let inner = depths.start * per_float..terms.min(depths.end * per_float);
                let left = self.left(task.left, inner, rows.clone(), buffer);
                let relu = task.relu && depths.end == self.depth;
                for part in blocks(columns.len(), self.width) {
                    let panel = columns.start + part.start..columns.start + part.end;
                    let onto = if depths.start > 0 {
                        Onto::Output
                    } else {
                        task.onto.select(panel.clone())
                    };
                    let next = match part.end < columns.len() {
                        true => panel.end * self.depth + depths.start * self.width,
                        false => columns.start * self.depth + depths.end * self.width,
                    };
                    let ahead = &self.floats[next..];
                    let ahead = &ahead[..ahead.len().min(depths.len() * self.width)];
                    let right = self.select(depths.clone(), panel);
                    let output = output.select(0..rows.len(), part);
                    let tiles = Tiles::new(left, right, onto, relu, output).fetching(ahead);
                    match self.elements {
                        Elements::Paired(pairs) => pairs.multiply(tiles),
                        Elements::F32 | Elements::Rounded => tiles.multiply(),
                    }
                }
            }
        });
    }

    /// `columns` start a panel, and end within it.
    fn select(&self, rows: Range<usize>, columns: Range<usize>) -> View<'_> {
        let panel = &self.floats[columns.start * self.depth..][..self.depth * self.width];
        View::new(panel, self.width).select(rows, 0..columns.len())
    }

    /// A block of a left factor with the same kind of elements, copied to `buffer` if need be.
    fn left<'a>(
        &self,
        factor: Factor<'a>,
        inner: Range<usize>,
        rows: Range<usize>,
        buffer: &'a mut Buffer,
    ) -> Left<'a> {
        let [height, depth] = [rows.len(), inner.len().div_ceil(self.elements.per_float())];
        let block = factor.select(inner, rows);
        match (self.elements, factor.transposed) {
            (Elements::F32, true) => Left::Plain(block),
            (Elements::Paired(_), true) => {
                Left::Plain(laid_out(buffer, [height, depth], |floats, stride| {
                    bf16::pair_columns(block, ViewMut::new(floats, stride));
                }))
            }
            (Elements::Paired(_), false) => {
                Left::Transposed(laid_out(buffer, [depth, height], |floats, stride| {
                    bf16::pair_rows(block, ViewMut::new(floats, stride));
                }))
            }
            (elements, transposed) => {
                Left::Plain(laid_out(buffer, [height, depth], |floats, stride| {
                    let mut output = ViewMut::new(floats, stride);
                    match transposed {
                        true => copy(block, output.select(0..height, 0..depth)),
                        false => transpose(block, output),
                    }
                    if matches!(elements, Elements::Rounded) {
                        bf16::round(floats);
                    }
                }))
            }
        }
    }
}
