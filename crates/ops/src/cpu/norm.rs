//! The residual connection and layer or RMS normalisation, in one pass over each row.

use super::buffer::Buffer;
use super::rows::{column_sums, drop_out};
use super::simd::{add_scaled, dot, sum, vectorised};
use super::threads::{TASK_ROWS, each};
use super::view::{Operands, View, ViewMut};
use crate::program::{AddNorm, AddNormBackward, Data};

pub(super) fn add_norm(call: &AddNorm, data: &Data, operands: &Operands) {
    let (residual, branch) = (operands.read(call.residual), call.branch.map(|b| operands.read(b)));
    let (gain, bias) =
        (operands.read(call.gain).row(0), call.bias.map(|b| operands.read(b).row(0)));
    let (mask, epsilon) = (call.mask.map(|mask| data[mask][0]), f32::from_bits(call.epsilon));
    let sums = branch.map(|_| operands.write(call.sum));
    each(blocks_of(operands.write(call.normed), sums), |(first_row, mut normed, mut sums)| {
        vectorised! {
            for place in 0..normed.rows() {
                let (row, normed) = (first_row + place, normed.row(place));
                let mut input = residual.row(row);
                if let Some((branch, sums)) = branch.zip(sums.as_mut()) {
                    let sum = sums.row(place);
                    drop_out(branch.row(row), mask, row, sum);
                    add_scaled(sum, 1.0, input);
                    input = sum;
                }
                let scale = centre(input, call.centred, epsilon, normed);
                let Some(bias) = bias else {
                    for (value, gain) in normed.iter_mut().zip(gain) {
                        *value = *value * scale * gain;
                    }
                    continue;
                };
                for ((value, gain), bias) in normed.iter_mut().zip(gain).zip(bias) {
                    *value = (*value * scale).mul_add(*gain, *bias);
                }
            }
        }
    });
}

pub(super) fn add_norm_backward(
    call: &AddNormBackward,
    data: &Data,
    operands: &Operands,
    scratch: &mut Buffer,
) {
    let (inputs, gain) = (operands.read(call.sum), operands.read(call.gain).row(0));
    let (normed_gradient, width) = (operands.read(call.normed_gradient), gain.len());
    let sum_gradient = call.sum_gradient.map(|gradient| operands.read(gradient));
    let (mask, epsilon) = (call.mask.map(|mask| data[mask][0]), f32::from_bits(call.epsilon));
    let branch_gradient = call.branch_gradient.map(|gradient| operands.write(gradient));

    // Each block gets room for its parts of the gain's and the bias's gradients, and a centred row.
    let partials = scratch.resize(inputs.rows().div_ceil(TASK_ROWS) * 3 * width);
    let blocks = blocks_of(operands.write(call.residual_gradient), branch_gradient);
    each(blocks.zip(partials.chunks_mut(3 * width)), |(block, partial)| {
        let (first_row, mut residual_gradient, mut branch_gradient) = block;
        partial.fill(0.0);
        let (gain_gradient, rest) = partial.split_at_mut(width);
        let (bias_gradient, centred) = rest.split_at_mut(width);
        vectorised! {
            for place in 0..residual_gradient.rows() {
                let (row, found) = (first_row + place, residual_gradient.row(place));
                let given = normed_gradient.row(row);
                let scale = centre(inputs.row(row), call.centred, epsilon, centred);
                add_scaled(bias_gradient, 1.0, given);
                for ((sum, given), centred) in gain_gradient.iter_mut().zip(given).zip(&*centred) {
                    *sum = (centred * scale).mul_add(*given, *sum);
                }
                for ((found, given), gain) in found.iter_mut().zip(given).zip(gain) {
                    *found = given * gain;
                }
                // What would only shift or stretch the row is taken out again.
                let shift = if call.centred { sum(found) / width as f32 } else { 0.0 };
                let stretch = dot(found, centred) * scale * scale / width as f32;
                for (found, centred) in found.iter_mut().zip(&*centred) {
                    *found = scale * centred.mul_add(-stretch, *found - shift);
                }
                if let Some(sum_gradient) = sum_gradient {
                    add_scaled(found, 1.0, sum_gradient.row(row));
                }
                if let Some(branch_gradient) = &mut branch_gradient {
                    drop_out(found, mask, row, branch_gradient.row(place));
                }
            }
        }
    });
    let partials = View::new(partials, 3 * width);
    let part =
        |index: usize| partials.select(0..partials.rows(), index * width..(index + 1) * width);
    for (index, gradient) in [call.gain_gradient, call.bias_gradient].into_iter().enumerate() {
        if let Some(gradient) = gradient {
            column_sums(part(index), operands.write(gradient));
        }
    }
}

/// Takes the mean from `input` if the norm `centres`, and gives one over its deviation.
#[inline(always)]
fn centre(input: &[f32], centres: bool, epsilon: f32, centred: &mut [f32]) -> f32 {
    let mean = if centres { sum(input) / input.len() as f32 } else { 0.0 };
    for (centred, input) in centred.iter_mut().zip(input) {
        *centred = input - mean;
    }
    (dot(centred, centred) / input.len() as f32 + epsilon).sqrt().recip()
}

/// Cuts two outputs into blocks of the same rows, and gives each block's first row too.
fn blocks_of<'a>(
    always: ViewMut<'a>,
    mut sometimes: Option<ViewMut<'a>>,
) -> impl Iterator<Item = (usize, ViewMut<'a>, Option<ViewMut<'a>>)> {
    always.row_blocks(TASK_ROWS).map(move |(rows, block)| {
        (rows.start, block, sometimes.as_mut().map(|rest| rest.split_off_rows(rows.len())))
    })
}
