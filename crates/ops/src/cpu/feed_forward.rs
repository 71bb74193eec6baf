//! The feed-forward block after its ReLU, in training.
//!
//! In a trained model the ReLU leaves few of its outputs: a twentieth in t5-small. Five of the
//! block's six products then need only those. The choice follows from the shard's own values, so
//! it is the same on any number of threads and ranks.

#[cfg(test)]
mod tests;

use super::buffer::Buffer;
use super::product::{Multiplier, bf16};
use super::rows::{column_sums, drop_out, each_row};
use super::simd::{sum, vectorised};
use super::sparse::{Marks, Pattern, Strips};
use super::threads::{TASK_ROWS, each};
use super::tile::Onto;
use super::view::{Operands, View, ViewMut};
use crate::Precision;
use crate::program::{Contract, Data, FeedForwardBackward, Form};

/// A sparse product takes up to this many times as long for an element as a dense one.
const SPARSE_COST: usize = 5;

/// Runs the blocks of a program, and keeps their hidden states for its backward pass.
pub(super) struct FeedForwards {
    precision: Precision,
    slots: Vec<Hidden>,
    marks: Marks,
    /// The dense factors: a weight, and states or their gradient.
    strips: [Strips; 2],
    /// The hidden states' pattern by unit, and the entry by row that each of its entries is.
    by_unit: Pattern,
    order: Vec<u32>,
    /// Room for a value of each entry, by row and by unit.
    values: [Vec<f32>; 2],
}

/// The hidden states of one block, after dropout.
#[derive(Default)]
struct Hidden {
    is_sparse: bool,
    pattern: Pattern,
    values: Vec<f32>,
    dense: Buffer,
}

impl FeedForwards {
    pub fn new(precision: Precision) -> Self {
        let (slots, marks, by_unit, order, values) = Default::default();
        let strips = [precision; 2].map(Strips::new);
        Self { precision, slots, marks, strips, by_unit, order, values }
    }

    pub fn contract(
        &mut self,
        call: &Contract,
        data: &Data,
        operands: &Operands,
        multiplier: &mut Multiplier,
    ) {
        self.slots.resize_with(self.slots.len().max(call.slot + 1), Hidden::default);
        let (kept, mask) = (&mut self.slots[call.slot], call.mask.map(|mask| data[mask][0]));
        let [hidden, weight] = [call.hidden, call.weight].map(|matrix| operands.read(matrix));
        let onto = call.bias.map_or(Onto::Zero, |bias| Onto::Row(operands.read(bias).row(0)));
        let (output, units) = (operands.write(call.output), hidden.columns());
        kept.is_sparse = self.marks.mark(hidden) * SPARSE_COST < hidden.rows() * units;
        if !kept.is_sparse {
            let room = ViewMut::new(kept.dense.resize(hidden.rows() * units), units);
            each_row!(room, |row, values| drop_out(hidden.row(row), mask, row, values));
            let hidden = View::new(&kept.dense, units);
            return multiplier.multiply(Form::Forward, [hidden, weight], onto, output);
        }
        let factor = |index: usize| mask.map_or(1.0, |mask| mask.factor(index as u32));
        kept.pattern.list(&self.marks, &mut kept.values, |row, unit| {
            hidden.row(row)[unit] * factor(row * units + unit)
        });
        round(self.precision, &mut kept.values);
        self.strips[0].pack_transposed(weight);
        self.strips[0].multiply(&kept.pattern, &kept.values, onto, output);
    }

    pub fn backward(
        &mut self,
        call: &FeedForwardBackward,
        data: &Data,
        operands: &mut Operands,
        multiplier: &mut Multiplier,
    ) {
        let scale = call.mask.map_or(1.0, |mask| data[mask][0].scale);
        if self.slots[call.slot].is_sparse {
            self.sparse_backward(call, scale, operands);
        } else {
            let hidden = View::new(&self.slots[call.slot].dense, call.hidden_gradient.columns);
            dense_backward(call, scale, hidden, operands, multiplier);
        }
    }

    fn sparse_backward(&mut self, call: &FeedForwardBackward, scale: f32, operands: &Operands) {
        let Self { precision, slots, strips: [weight, states], by_unit, order, values, .. } = self;
        let (Hidden { pattern, values: hidden, .. }, [slopes, turned]) =
            (&slots[call.slot], values);
        let [of_expand, of_contract] = call.weight_gradients;
        by_unit.transpose(pattern, call.hidden_gradient.columns, order);
        let turn = |values: &[f32], turned: &mut Vec<f32>| {
            turned.clear();
            turned.extend(order.iter().map(|&entry| values[entry as usize]));
        };

        states.pack(operands.read(call.output_gradient));
        if let Some(gradient) = of_contract {
            turn(hidden, turned);
            states.add_transposed(by_unit, turned, operands.write(gradient));
        }
        weight.pack_transposed(operands.read(call.weights[1]));
        slopes.resize(hidden.len(), 0.0);
        states.sample(weight, pattern, slopes);
        vectorised!(through_relu(hidden, scale, slopes));

        turn(slopes, turned);
        if let Some(gradient) = call.bias_gradient {
            for (unit, total) in operands.write(gradient).row(0).iter_mut().enumerate() {
                *total += sum(&turned[by_unit.entries(unit..unit + 1)]);
            }
        }
        if let Some(gradient) = of_expand {
            round(*precision, turned);
            states.pack(operands.read(call.input));
            states.multiply(by_unit, turned, Onto::Output, operands.write(gradient));
        }
        if let Some(gradient) = call.input_gradient {
            round(*precision, slopes);
            weight.pack(operands.read(call.weights[0]));
            weight.multiply(pattern, slopes, onto_input(call), operands.write(gradient));
        }
    }
}

fn dense_backward(
    call: &FeedForwardBackward,
    scale: f32,
    hidden: View,
    operands: &mut Operands,
    multiplier: &mut Multiplier,
) {
    let ([of_expand, of_contract], given) =
        (call.weight_gradients, operands.read(call.output_gradient));
    if let Some(gradient) = of_contract {
        multiplier.multiply(
            Form::WeightGradient,
            [given, hidden],
            Onto::Output,
            operands.write(gradient),
        );
    }
    let (factors, mut slopes) =
        ([given, operands.read(call.weights[1])], operands.write(call.hidden_gradient));
    multiplier.multiply(
        Form::InputGradient,
        factors,
        Onto::Zero,
        slopes.select(0..hidden.rows(), 0..hidden.columns()),
    );
    each_row!(slopes, |row, slopes| through_relu(hidden.row(row), scale, slopes));
    operands.end_call();

    let slopes = operands.read(call.hidden_gradient);
    if let Some(gradient) = call.bias_gradient {
        column_sums(slopes, operands.write(gradient));
    }
    if let Some(gradient) = of_expand {
        let factors = [slopes, operands.read(call.input)];
        multiplier.multiply(Form::WeightGradient, factors, Onto::Output, operands.write(gradient));
    }
    if let Some(gradient) = call.input_gradient {
        let factors = [slopes, operands.read(call.weights[0])];
        multiplier.multiply(
            Form::InputGradient,
            factors,
            onto_input(call),
            operands.write(gradient),
        );
    }
}

/// Takes a gradient back through dropout and the ReLU. What either stopped is zero in `hidden`.
#[inline(always)]
fn through_relu(hidden: &[f32], scale: f32, slopes: &mut [f32]) {
    for (slope, hidden) in slopes.iter_mut().zip(hidden) {
        *slope = if *hidden > 0.0 { *slope * scale } else { 0.0 };
    }
}

fn onto_input(call: &FeedForwardBackward) -> Onto<'static> {
    if call.accumulate { Onto::Output } else { Onto::Zero }
}

fn round(precision: Precision, values: &mut [f32]) {
    if precision == Precision::Bf16 {
        bf16::round(values);
    }
}
