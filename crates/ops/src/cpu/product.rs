//! Large matrix products, cut into blocks that stay in the cache.
//!
//! The `gemm` crate is about as fast as [`plain`], but it rounds a row differently in a product of
//! one or two rows, and it packs the weights again at every step of a decoder.

mod plain;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod winograd;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::buffer::Buffer;
use super::copy::{copy, transpose};
use super::threads::each;
use super::tile::Onto;
use super::view::{Operands, View, ViewMut};
use crate::program::{Form, Matrix, Product};

/// The terms that are summed before the output is touched. Only this shapes the rounding.
const BLOCK_DEPTH: usize = 256;

thread_local! {
    static LEFT_BLOCK: RefCell<Buffer> = RefCell::default();
}

/// Runs products, and keeps each weight packed until the weights change.
#[derive(Default)]
pub(super) struct Multiplier {
    weights: HashMap<(Matrix, Form), PackedFactor>,
    states: PackedFactor,
}

struct PackedFactor {
    packed: Box<dyn Packed>,
    current: bool,
}

impl Default for PackedFactor {
    fn default() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(strips) = winograd::Strips::where_faster() {
            return Self { packed: Box::new(strips), current: false };
        }
        Self { packed: Box::<plain::Panels>::default(), current: false }
    }
}

impl Multiplier {
    /// `changed` is asked about the offset of each weight.
    pub fn weights_changed(&mut self, changed: impl Fn(usize) -> bool) {
        for ((weight, _), kept) in &mut self.weights {
            kept.current &= !changed(weight.offset);
        }
    }

    pub fn run(&mut self, product: &Product, operands: &Operands) {
        let Product { form, relu, accumulate, .. } = *product;
        let right = if form == Form::WeightGradient {
            self.states.current = false;
            &mut self.states
        } else {
            self.weights.entry((product.right, form)).or_default()
        };
        if !right.current {
            let view = operands.read(product.right);
            right.packed.pack(Factor { view, transposed: form == Form::Forward });
            right.current = true;
        }
        let view = operands.read(product.left);
        let left = Factor { view, transposed: form != Form::WeightGradient };
        let bias = product.bias.map(|bias| operands.read(bias).row(0));
        Task { left, bias, accumulate, relu }.run(&*right.packed, operands.write(product.output));
    }
}

/// Either factor, with the inner index running down its rows or, if `transposed`, along them.
#[derive(Clone, Copy)]
struct Factor<'a> {
    view: View<'a>,
    transposed: bool,
}

impl<'a> Factor<'a> {
    /// Gives the lengths of the inner index and of the outer.
    fn shape(&self) -> [usize; 2] {
        let (rows, columns) = (self.view.rows(), self.view.columns());
        if self.transposed { [columns, rows] } else { [rows, columns] }
    }

    fn select(&self, inner: Range<usize>, outer: Range<usize>) -> View<'a> {
        if self.transposed {
            self.view.select(outer, inner)
        } else {
            self.view.select(inner, outer)
        }
    }

    /// Gives each inner index a row of `output`, whose spare columns may then hold anything.
    fn copy_to(&self, inner: Range<usize>, outer: Range<usize>, mut output: ViewMut) {
        let block = self.select(inner, outer);
        if self.transposed {
            transpose(block, output);
        } else {
            copy(block, output.select(0..block.rows(), 0..block.columns()));
        }
    }
}

/// A right factor, laid out for one way of multiplying.
trait Packed: Send + Sync {
    fn pack(&mut self, right: Factor);

    /// The rows and columns of one thread's part of an output that has so many rows.
    fn block(&self, rows: usize) -> [usize; 2];

    fn multiply(&self, task: &Task, rows: Range<usize>, columns: Range<usize>, output: ViewMut);
}

struct Task<'a> {
    left: Factor<'a>,
    bias: Option<&'a [f32]>,
    accumulate: bool,
    relu: bool,
}

impl Task<'_> {
    fn run(&self, right: &dyn Packed, output: ViewMut) {
        let [block_rows, block_columns] = right.block(output.rows());
        let parts = output.column_blocks(block_columns).flat_map(|(columns, strip)| {
            strip.row_blocks(block_rows).map(move |(rows, part)| (rows, columns.clone(), part))
        });
        each(parts, |(rows, columns, part)| right.multiply(self, rows, columns, part));
    }

    /// What the terms of `inner` are added to, and whether the ReLU follows them.
    #[inline(always)]
    fn ends(&self, inner: &Range<usize>, columns: Range<usize>) -> (Onto<'_>, bool) {
        let onto = match self.bias {
            _ if self.accumulate || inner.start > 0 => Onto::Output,
            Some(bias) => Onto::Row(&bias[columns]),
            None => Onto::Zero,
        };
        (onto, self.relu && inner.end == self.left.shape()[0])
    }
}
