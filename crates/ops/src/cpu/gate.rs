//! The kernels of gates: a row's score, and the blend of two matrices.

use super::rows::each_row;
use super::simd::{add_scaled, dot, sigmoid, sum, vectorised};
use super::threads::{TASK_ROWS, each};
use super::view::{Operands, View};
use crate::program::{Blend, BlendGradients, Matrix, Score, ScoreGradients};

pub(super) fn score(call: &Score, operands: &Operands) {
    let (input, weight) = (operands.read(call.input), operands.read(call.weight).row(0));
    let bias = call.bias.map_or(0.0, |bias| operands.read(bias).row(0)[0]);
    each_row!(operands.write(call.output), |row, values| {
        values.fill(dot(input.row(row), weight) + bias)
    });
}

/// On one thread, so that the weight's gradient is summed in the order of the rows.
pub(super) fn score_backward(
    input: View,
    weight: View,
    gradients: &ScoreGradients,
    operands: &Operands,
) {
    let of_output = operands.read(gradients.output);
    let mut of_input = operands.write(gradients.input);
    let [mut of_weight, mut of_bias] =
        [gradients.weight, gradients.bias].map(|it| it.map(|m| operands.write(m)));
    vectorised! {
        for row in 0..input.rows() {
            let of_score = sum(of_output.row(row));
            for (found, weight) in of_input.row(row).iter_mut().zip(weight.row(0)) {
                *found = of_score * weight;
            }
            if let Some(of_weight) = &mut of_weight {
                add_scaled(of_weight.row(0), of_score, input.row(row));
            }
            if let Some(of_bias) = &mut of_bias {
                of_bias.row(0)[0] += of_score;
            }
        }
    }
}

pub(super) fn blend(call: &Blend, operands: &Operands) {
    let inputs = call.inputs.map(|input| operands.read(input));
    each_row!(operands.write(call.output), |row, values| {
        for (value, (gate, first, second)) in values.iter_mut().zip(gated(inputs, row)) {
            *value = gate.mul_add(first - second, second);
        }
    });
}

pub(super) fn blend_backward(inputs: [Matrix; 4], gradients: &BlendGradients, operands: &Operands) {
    let (inputs, given) =
        (inputs.map(|input| operands.read(input)), operands.read(gradients.output));
    let [firsts, seconds, logits] =
        gradients.inputs.map(|m| operands.write(m).row_blocks(TASK_ROWS));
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

/// Gives the gate, the first input and the second, for each column of `row`.
#[inline(always)]
fn gated([first, second, a, b]: [View; 4], row: usize) -> impl Iterator<Item = (f32, f32, f32)> {
    let logits = a.row(row).iter().zip(b.row(row));
    let inputs = first.row(row).iter().zip(second.row(row));
    logits.zip(inputs).map(|((a, b), (&first, &second))| (sigmoid(a + b), first, second))
}
