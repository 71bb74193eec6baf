//! Forward products in 8-bit integers, for translating.
//!
//! Each row of either factor is rounded with a scale of its own, and the sums of integers are
//! exact. So a result has the same bits in any batch, and with any of the [`Kernel`]s.
//!
//! The int8 kernels of `rten-gemm` and oneDNN saturate on a processor without VNNI. They would give
//! other results there, or need weights of 7 bits everywhere.

mod kernel;
mod rounding;
#[cfg(test)]
mod tests;
mod weight;

use std::collections::HashMap;
use std::ops::Range;

use super::buffer::{Buffer, LINE};
use super::simd::{dot, prefetch, vectorised};
use super::threads::{TASK_ROWS, each};
use super::view::{Operands, View, ViewMut, blocks};
use crate::Layout;
use crate::program::{Matrix, Product, Region};
use kernel::{Kernel, PANEL, Quad, TILE_ROWS};
use weight::Weight;

/// So many rounded rows stay in the second-level cache while the weight passes by.
const BLOCK_ROWS: usize = 40 * TILE_ROWS;
/// A task has about so many multiplications at least, which are worth handing to another thread.
const TASK_PRODUCTS: usize = 1 << 18;

/// Runs products, and keeps each weight rounded until it changes.
pub(super) struct Multiplier {
    kernel: Kernel,
    /// The whole parameters, in the order of their offsets.
    params: Vec<Matrix>,
    weights: HashMap<Matrix, Weight>,
    /// The rounded rows of the left factor.
    quads: Buffer,
    rows: Vec<Row>,
}

/// What turns the integer sums of one row of the left factor into its results.
#[derive(Clone, Copy, Default)]
struct Row {
    scale: f32,
    /// The sum of its integers.
    total: i32,
    /// Its product with the weight's mean row, which is not rounded.
    shift: f32,
}

impl Multiplier {
    pub fn new(layout: &Layout) -> Self {
        let params = layout.params().map(|(_, param)| {
            Matrix::dense(Region::Weights, param.offset, param.rows, param.columns)
        });
        let (weights, quads, rows) = Default::default();
        Self { kernel: Kernel::fastest(), params: params.collect(), weights, quads, rows }
    }

    /// `changed` is asked about the offset of each weight.
    pub fn weights_changed(&mut self, changed: impl Fn(usize) -> bool) {
        self.weights.retain(|weight, _| !changed(weight.offset));
    }

    /// The product has [`crate::program::Form::Forward`].
    pub fn run(&mut self, product: &Product, operands: &Operands) {
        let Product { left, right, relu, accumulate, .. } = *product;
        let weight = self.weights.entry(right).or_insert_with(|| {
            let whole =
                self.params[self.params.partition_point(|it| it.offset <= right.offset) - 1];
            Weight::new(operands.read(right), operands.read(whole))
        });
        let quads = bytemuck::cast_slice_mut(self.quads.resize(left.rows * weight.depth()));
        self.rows.resize(left.rows, Row::default());
        round_rows(operands.read(left), weight, quads, &mut self.rows);

        let bias = product.bias.map(|bias| operands.read(bias).row(0));
        let (kernel, rows) = (self.kernel, &self.rows[..]);
        let task = Task { kernel, quads, rows, weight, bias, accumulate, relu };
        let width = (TASK_PRODUCTS / (left.rows * left.columns)).max(1).next_multiple_of(PANEL);
        let height = left.rows.div_ceil(left.rows.div_ceil(BLOCK_ROWS)).next_multiple_of(TILE_ROWS);
        let parts = operands.write(product.output).row_blocks(height).flat_map(|(rows, strip)| {
            strip.column_blocks(width).map(move |(columns, part)| (rows.clone(), columns, part))
        });
        each(parts, |(rows, columns, part)| task.multiply(rows, columns, part));
    }
}

fn round_rows(left: View, weight: &Weight, quads: &mut [Quad], rows: &mut [Row]) {
    let depth = weight.depth();
    let tasks = quads.chunks_mut(TASK_ROWS * depth).zip(rows.chunks_mut(TASK_ROWS));
    each(tasks.zip(blocks(left.rows(), TASK_ROWS)), |((quads, rows), places)| {
        let mut balanced = vec![0.0; left.columns()];
        for ((quads, row), place) in quads.chunks_mut(depth).zip(rows).zip(places) {
            let (values, integers) = (left.row(place), quads.as_flattened_mut());
            let (scale, total) = vectorised! {
                for ((to, value), factor) in balanced.iter_mut().zip(values).zip(&weight.balance) {
                    *to = value * factor;
                }
                let scale = rounding::round(&mut balanced, integers);
                (scale, integers.iter().map(|&integer| i32::from(integer)).sum())
            };
            *row = Row { scale, total, shift: dot(values, &weight.mean) };
        }
    });
}

struct Task<'a> {
    kernel: Kernel,
    quads: &'a [Quad],
    rows: &'a [Row],
    weight: &'a Weight,
    bias: Option<&'a [f32]>,
    accumulate: bool,
    relu: bool,
}

impl Task<'_> {
    /// `output` holds these rows and columns, of which the first starts a panel.
    fn multiply(&self, rows: Range<usize>, columns: Range<usize>, mut output: ViewMut) {
        let (depth, mut sums) = (self.weight.depth(), [[0; PANEL]; TILE_ROWS]);
        vectorised! {
            for part in blocks(columns.len(), PANEL) {
                let first = columns.start + part.start;
                let (panel, scales) = self.weight.panel(first / PANEL);
                let mut bias = [0.0; PANEL];
                if let Some(all) = self.bias {
                    bias[..part.len()].copy_from_slice(&all[first..][..part.len()]);
                }
                for tile in blocks(rows.len(), TILE_ROWS) {
                    for place in tile.clone() {
                        let results = &output.row(place)[part.clone()];
                        results.chunks(LINE).for_each(|line| prefetch(line.as_ptr()));
                    }
                    let start = rows.start + tile.start;
                    let left = &self.quads[start * depth..][..tile.len() * depth];
                    self.kernel.multiply(left, panel, &mut sums[..tile.len()]);
                    for ((place, sums), row) in tile.zip(&sums).zip(&self.rows[start..]) {
                        self.finish(*row, sums, scales, &bias, &mut output.row(place)[part.clone()]);
                    }
                }
            }
        }
    }

    /// Turns a row's sums over one panel into its results.
    #[inline(always)]
    fn finish(
        &self,
        row: Row,
        sums: &[i32; PANEL],
        scales: &[f32; PANEL],
        bias: &[f32; PANEL],
        output: &mut [f32],
    ) {
        let (excess, mut results) = (row.total.wrapping_mul(self.kernel.offset()), [0.0; PANEL]);
        for (column, result) in results.iter_mut().enumerate() {
            let sum = sums[column].wrapping_sub(excess) as f32;
            *result = sum * (row.scale * scales[column]) + (row.shift + bias[column]);
        }
        if self.accumulate {
            results.iter_mut().zip(&*output).for_each(|(result, earlier)| *result += earlier);
        }
        if self.relu {
            // Unlike a maximum, this keeps a NaN.
            results.iter_mut().for_each(|it| *it = if *it < 0.0 { 0.0 } else { *it });
        }
        match <&mut [f32; PANEL]>::try_from(&mut *output) {
            Ok(whole) => *whole = results,
            Err(_) => output.copy_from_slice(&results[..output.len()]),
        }
    }
}
