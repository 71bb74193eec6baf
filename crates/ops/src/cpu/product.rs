//! Large matrix products, cut into blocks that stay in the cache.
//!
//! The `gemm` crate is about as fast in f32, but it rounds a row differently in a product of one
//! or two rows, it packs the weights again at every step of a decoder, and it has no bf16.

pub(super) mod bf16;
mod panels;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::threads::each;
use super::tile::Onto;
use super::view::{Operands, View, ViewMut};
use crate::Precision;
use crate::program::{Call, Form, Matrix, Product};
use panels::{Elements, Panels};

/// Runs products, and keeps the weights packed that it will soon need again.
pub(super) struct Multiplier {
    elements: Elements,
    weights: HashMap<(Matrix, Form), PackedWeight>,
    /// A right factor that is packed for one product, and is then still in the cache.
    passing: Panels,
    /// In training, the weights that the program multiplies by more than once in the same form.
    repeated: Option<HashSet<(Matrix, Form)>>,
}

struct PackedWeight {
    panels: Panels,
    current: bool,
    /// Whether training has repeated it. If not, only a validation needed it.
    repeats: bool,
}

impl Multiplier {
    /// Both factors are rounded to `precision`, and the sums are f32.
    pub fn new(precision: Precision) -> Self {
        let elements = Elements::new(precision);
        Self { elements, weights: HashMap::new(), passing: Panels::new(elements), repeated: None }
    }

    /// Inference keeps every weight. Training keeps only those that its calls repeat: the others
    /// would take twice the weights' room, and save little beside a shard's products.
    pub fn expect(&mut self, calls: &[Call], trains: bool) {
        let mut seen = HashSet::new();
        let factors = calls.iter().filter_map(|call| match call {
            Call::Product(product) => Some((product.right, product.form)),
            _ => None,
        });
        self.repeated = trains.then(|| factors.filter(|&factor| !seen.insert(factor)).collect());
        if trains {
            self.weights.retain(|_, kept| kept.repeats);
        }
    }

    /// `changed` is asked about the offset of each weight.
    pub fn weights_changed(&mut self, changed: impl Fn(usize) -> bool) {
        for ((weight, _), kept) in &mut self.weights {
            kept.current &= !changed(weight.offset);
        }
    }

    pub fn run(&mut self, product: &Product, operands: &Operands) {
        let Product { form, relu, accumulate, .. } = *product;
        let (left, right) =
            factors(form, [product.left, product.right].map(|it| operands.read(it)));
        let key = (product.right, form);
        let repeats = self.repeated.as_ref().map(|repeated| repeated.contains(&key));
        let panels = if form != Form::WeightGradient && repeats != Some(false) {
            let new = || PackedWeight {
                panels: Panels::new(self.elements),
                current: false,
                repeats: false,
            };
            let kept = self.weights.entry(key).or_insert_with(new);
            kept.repeats |= repeats.is_some();
            if !std::mem::replace(&mut kept.current, true) {
                kept.panels.pack(right);
            }
            &kept.panels
        } else {
            self.passing.pack(right);
            &self.passing
        };
        let onto = match product.bias {
            _ if accumulate => Onto::Output,
            Some(bias) => Onto::Row(operands.read(bias).row(0)),
            None => Onto::Zero,
        };
        Task { left, onto, relu }.run(panels, operands.write(product.output));
    }

    /// Multiplies the left and the right factor once.
    pub fn multiply(&mut self, form: Form, views: [View; 2], onto: Onto, output: ViewMut) {
        let (left, right) = factors(form, views);
        self.passing.pack(right);
        Task { left, onto, relu: false }.run(&self.passing, output);
    }
}

fn factors<'a>(form: Form, [left, right]: [View<'a>; 2]) -> (Factor<'a>, Factor<'a>) {
    (
        Factor { view: left, transposed: form != Form::WeightGradient },
        Factor { view: right, transposed: form == Form::Forward },
    )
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
    onto: Onto<'a>,
    relu: bool,
}

impl Task<'_> {
    fn run(&self, right: &Panels, output: ViewMut) {
        let [block_rows, block_columns] = right.block(output.rows(), output.columns());
        let parts = output.column_blocks(block_columns).flat_map(|(columns, strip)| {
            strip.row_blocks(block_rows).map(move |(rows, part)| (rows, columns.clone(), part))
        });
        each(parts, |(rows, columns, part)| right.multiply(self, rows, columns, part));
    }
}
