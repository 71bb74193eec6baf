//! The kernels of gates: a row's score, and the blend of two matrices.

use super::rows::each_row;
use super::simd::{add_scaled, dot, sigmoid, sum, vectorised};
use super::threads::{TASK_ROWS, each};
use super::view::{Lender, View};
use crate::program::{Blend, BlendGradients, Matrix, Score};

pub(super) fn score(call: &Score, lender: &Lender) {
    let (input, weight) = (lender.read(call.input), lender.read(call.weight).row(0));
    let bias = call.bias.map_or(0.0, |bias| lender.read(bias).row(0)[0]);
    each_row!(lender.write(call.output), |row, values| {
        values.fill(dot(input.row(row), weight) + bias)
    });
}

/// On one thread, so that the weight's gradient is summed in the order of the rows.
pub(super) fn score_backward(input: View, weight: View, gradients: &Score, lender: &Lender) {
    let of_output = lender.read(gradients.output);
    let [mut of_input, mut of_weight] =
        [gradients.input, gradients.weight].map(|m| lender.write(m));
    let mut of_bias = gradients.bias.map(|bias| lender.write(bias));
    vectorised! {
        for row in 0..input.rows() {
            let of_score = sum(of_output.row(row));
            for (found, weight) in of_input.row(row).iter_mut().zip(weight.row(0)) {
                *found = of_score * weight;
            }
            add_scaled(of_weight.row(0), of_score, input.row(row));
            if let Some(of_bias) = &mut of_bias {
                of_bias.row(0)[0] += of_score;
            }
        }
    }
}

pub(super) fn blend(call: &Blend, lender: &Lender) {
    let inputs = call.inputs.map(|input| lender.read(input));
    each_row!(lender.write(call.output), |row, values| {
        for (value, (gate, first, second)) in values.iter_mut().zip(gated(inputs, row)) {
            *value = gate.mul_add(first - second, second);
        }
    });
}

pub(super) fn blend_backward(inputs: [Matrix; 4], gradients: &BlendGradients, lender: &Lender) {
    let (inputs, given) = (inputs.map(|input| lender.read(input)), lender.read(gradients.output));
    let [firsts, seconds, logits] = gradients.inputs.map(|m| lender.write(m).row_blocks(TASK_ROWS));
    each(firsts.zip(seconds).zip(logits), |((first, (_, mut seconds)), (_, mut logits))| {
        let (rows, mut firsts) = first;
        vectorised! {
            for (place, row) in rows.enumerate() {
                let found = firsts.row(place).iter_mut().zip(seconds.row(place)).zip(logits.row(place));
                let known = gated(inputs, row).zip(given.row(row));
                for (((of_first, of_second), of_logit), ((gate, first, second), given)) in found.zip(known) {
                    *of_first = given * gate;
                    *of_second = given * (1.0 - gate);
                    *of_logit = *of_second * gate * (first - second);
                }
            }
        }
    });
}

/// For each column of `row`: the gate, the first input and the second.
#[inline(always)]
fn gated([first, second, a, b]: [View; 4], row: usize) -> impl Iterator<Item = (f32, f32, f32)> {
    let logits = a.row(row).iter().zip(b.row(row));
    let inputs = first.row(row).iter().zip(second.row(row));
    logits.zip(inputs).map(|((a, b), (&first, &second))| (sigmoid(a + b), first, second))
}
