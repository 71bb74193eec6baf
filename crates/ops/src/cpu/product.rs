//! Large matrix products, cut into blocks that stay in the cache.
//!
//! The `gemm` crate is about as fast in f32, but it rounds a row differently in a product of one
//! or two rows, it packs the weights again at every step of a decoder, and it has no bf16.

mod bf16;
mod panels;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;

use super::threads::each;
use super::view::{Operands, View, ViewMut};
use crate::Precision;
use crate::program::{Form, Matrix, Product};
use panels::{Elements, Panels};

/// Runs products, and keeps each weight packed until the weights change.
pub(super) struct Multiplier {
    elements: Elements,
    weights: HashMap<(Matrix, Form), PackedFactor>,
    states: PackedFactor,
}

struct PackedFactor {
    panels: Panels,
    current: bool,
}

impl PackedFactor {
    fn new(elements: Elements) -> Self {
        Self { panels: Panels::new(elements), current: false }
    }
}

impl Multiplier {
    /// Both factors are rounded to `precision`, and the sums are f32.
    pub fn new(precision: Precision) -> Self {
        let elements = Elements::new(precision);
        Self { elements, weights: HashMap::new(), states: PackedFactor::new(elements) }
    }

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
            self.weights
                .entry((product.right, form))
                .or_insert_with(|| PackedFactor::new(self.elements))
        };
        if !right.current {
            let view = operands.read(product.right);
            right.panels.pack(Factor { view, transposed: form == Form::Forward });
            right.current = true;
        }
        let view = operands.read(product.left);
        let left = Factor { view, transposed: form != Form::WeightGradient };
        let bias = product.bias.map(|bias| operands.read(bias).row(0));
        Task { left, bias, accumulate, relu }.run(&right.panels, operands.write(product.output));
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
}

struct Task<'a> {
    left: Factor<'a>,
    bias: Option<&'a [f32]>,
    accumulate: bool,
    relu: bool,
}

impl Task<'_> {
    fn run(&self, right: &Panels, output: ViewMut) {
        let [block_rows, block_columns] = right.block(output.rows());
        let parts = output.column_blocks(block_columns).flat_map(|(columns, strip)| {
            strip.row_blocks(block_rows).map(move |(rows, part)| (rows, columns.clone(), part))
        });
        each(parts, |(rows, columns, part)| right.multiply(self, rows, columns, part));
    }
}
