//! Large matrix products, cut into blocks that stay in the cache.
//!
//! The `gemm` crate is about as fast, but it rounds a row differently in a product of one or two
//! rows, and it packs the weights again at every step of a decoder.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::buffer::Buffer;
use super::copy::{copy, transpose};
use super::threads::each;
use super::tile::{Left, Onto, TILE_ROWS, multiply, tile_columns};
use super::view::{Lender, View, ViewMut, blocks};
use crate::program::{Form, Matrix, Product};

/// A task's part of the output.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;
const BLOCK_COLUMNS: usize = 256;
/// The terms that are summed before the output is touched. Only this shapes the rounding.
const BLOCK_DEPTH: usize = 256;

/// Runs products, and keeps each weight as panels until the weights change.
#[derive(Default)]
pub(super) struct Multiplier {
    weights: HashMap<(Matrix, Form), Panels>,
    states: Panels,
}

impl Multiplier {
    pub fn weights_changed(&mut self) {
        self.weights.values_mut().for_each(|panels| panels.current = false);
    }

    pub fn run(&mut self, product: &Product, lender: &Lender) {
        let Product { form, relu, accumulate, .. } = *product;
        let panels = if form == Form::WeightGradient {
            self.states.current = false;
            &mut self.states
        } else {
            self.weights.entry((product.right, form)).or_default()
        };
        if !panels.current {
            panels.pack(lender.read(product.right), form == Form::Forward);
        }
        let task = Task {
            left: lender.read(product.left),
            transposed: form == Form::WeightGradient,
            right: panels,
            bias: product.bias.map(|bias| lender.read(bias).row(0)),
            accumulate,
            relu,
        };
        let strips = lender.write(product.output).column_blocks(BLOCK_COLUMNS);
        let parts = strips.flat_map(|(columns, strip)| {
            strip.row_blocks(BLOCK_ROWS).map(move |(rows, part)| (rows, columns.clone(), part))
        });
        each(parts, |(rows, columns, part)| task.run(rows, columns, part));
    }
}

/// A right factor, cut into strips as wide as a tile, each of which is contiguous.
#[derive(Default)]
struct Panels {
    floats: Buffer,
    depth: usize,
    width: usize,
    current: bool,
}

impl Panels {
    fn pack(&mut self, right: View, transposed: bool) {
        let (depth, columns) = if transposed {
            (right.columns(), right.rows())
        } else {
            (right.rows(), right.columns())
        };
        let width = tile_columns();
        (self.depth, self.width, self.current) = (depth, width, true);
        let floats = self.floats.resize(depth * columns.next_multiple_of(width));
        each(floats.chunks_mut(depth * width).zip(blocks(columns, width)), |(panel, columns)| {
            let mut panel = ViewMut::new(panel, width);
            if transposed {
                transpose(right.select(columns, 0..depth), panel);
            } else {
                let panel = panel.select(0..depth, 0..columns.len());
                copy(right.select(0..depth, columns), panel);
            }
        });
    }

    /// `columns` start a panel, and end within it.
    fn select(&self, rows: Range<usize>, columns: Range<usize>) -> View<'_> {
        let panel = &self.floats[columns.start * self.depth..][..self.depth * self.width];
        View::new(panel, self.width).select(rows, 0..columns.len())
    }
}

struct Task<'a> {
    left: View<'a>,
    /// Of `left`.
    transposed: bool,
    right: &'a Panels,
    bias: Option<&'a [f32]>,
    accumulate: bool,
    relu: bool,
}

thread_local! {
    /// A block of a transposed left factor, whose own rows would evict each other from the cache.
    static LEFT_BLOCK: RefCell<Buffer> = RefCell::default();
}

impl Task<'_> {
    fn run(&self, rows: Range<usize>, columns: Range<usize>, mut output: ViewMut) {
        LEFT_BLOCK.with_borrow_mut(|buffer| {
            for depths in blocks(self.right.depth, BLOCK_DEPTH) {
                let left = if self.transposed {
                    let block = buffer.resize(depths.len() * rows.len());
                    copy(
                        self.left.select(depths.clone(), rows.clone()),
                        ViewMut::new(block, rows.len()),
                    );
                    Left::Transposed(View::new(block, rows.len()))
                } else {
                    Left::Plain(self.left.select(rows.clone(), depths.clone()))
                };
                for part in blocks(columns.len(), self.right.width) {
                    let panel = columns.start + part.start..columns.start + part.end;
                    let onto = match self.bias {
                        _ if self.accumulate || depths.start > 0 => Onto::Output,
                        Some(bias) => Onto::Row(&bias[panel.clone()]),
                        None => Onto::Zero,
                    };
                    let relu = self.relu && depths.end == self.right.depth;
                    let right = self.right.select(depths.clone(), panel);
                    multiply(left, right, onto, relu, output.select(0..rows.len(), part));
                }
            }
        });
    }
}
