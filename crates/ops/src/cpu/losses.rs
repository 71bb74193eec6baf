//! The kernels at the top of a model.

use super::buffer::Buffer;
use super::simd::{add_scaled, dot, exp, max, sum, vectorised};
use super::threads::each;
use super::view::{View, ViewMut};
use crate::program::{ClassifierSample, LossTerm, NONE, SoftmaxTerm};

/// How many rows of logits make a task.
const LOGIT_ROWS: usize = 8;

/// Overwrites the logits, with their gradient if `backward`.
pub(super) fn softmax_loss(
    logits: ViewMut,
    targets: &[u32],
    SoftmaxTerm { tally, smoothing }: SoftmaxTerm,
    backward: bool,
    gradients: &mut [f32],
    scratch: &mut Buffer,
) {
    let (tokens, factor) = (logits.columns() as f32, tally.weight * tally.share);
    let (readings, _) = scratch.resize(2 * logits.rows()).as_chunks_mut::<2>();
    let tasks = logits.row_blocks(LOGIT_ROWS).zip(readings.chunks_mut(LOGIT_ROWS));
    each(tasks, |((rows, mut block), readings)| {
        for (place, (&target, reading)) in targets[rows].iter().zip(readings).enumerate() {
            let (row, target) = (block.row(place), target as usize);
            let (chosen, mean) = (row[target], sum(row) / tokens);
            let (most, total) = exponentiate(row);
            let plain = total.ln() + (most - chosen);
            *reading = [plain + smoothing * (chosen - mean), plain];
            if backward {
                let (scale, even) = (factor / total, factor * smoothing / tokens);
                vectorised! {
                    for value in row.iter_mut() {
                        *value = value.mul_add(scale, -even);
                    }
                }
                row[target] -= factor * (1.0 - smoothing);
            }
        }
    });
    let total = |part: usize| readings.iter().map(|reading| f64::from(reading[part])).sum::<f64>();
    record(tally, [total(0) as f32, total(1) as f32], gradients);
}

/// Turns logits into e^(logit - largest), and gives the largest and the sum.
fn exponentiate(row: &mut [f32]) -> (f32, f32) {
    let most = max(row);
    vectorised! {
        for value in row.iter_mut() {
            *value = exp(*value - most);
        }
    }
    (most, sum(row))
}

/// On one thread: it reads each state once, and the samples share their heads' gradients.
pub(super) fn discriminate(
    states: View,
    questions: &[ClassifierSample],
    weights: &[f32],
    mut state_gradients: Option<ViewMut>,
    gradients: &mut [f32],
    scratch: &mut Buffer,
) {
    let width = states.columns();
    let (features, found) = scratch.resize(4 * width).split_at_mut(3 * width);
    vectorised! {
        for question in questions {
            let rows = question.utterance[0] as usize..question.utterance[1] as usize;
            let (context, share) = (states.row(question.context as usize), 1.0 / rows.len() as f32);
            let (utterance, rest) = features.split_at_mut(width);
            utterance.fill(0.0);
            for row in rows.clone() {
                add_scaled(utterance, share, states.row(row));
            }
            rest[..width].copy_from_slice(context);
            for ((product, utterance), context) in rest[width..].iter_mut().zip(&*utterance).zip(context) {
                *product = utterance * context;
            }

            let weight = &weights[question.weight as usize..][..(2 + question.product as usize) * width];
            let logit = dot(weight, features) + weights[question.bias as usize];
            let margin = if question.label == 1 { logit } else { -logit };
            let loss = (-margin.abs()).exp().ln_1p() - margin.min(0.0);
            let right = (logit > 0.0) == (question.label == 1);
            record(question.tally, [loss, f32::from(right)], gradients);

            let Some(state_gradients) = &mut state_gradients else { continue };
            let error = 1.0 / (1.0 + (-logit).exp()) - question.label as f32;
            let slope = question.tally.weight * question.tally.share * error;
            if question.weight_gradient != NONE {
                add_scaled(&mut gradients[question.weight_gradient as usize..][..weight.len()], slope, features);
            }
            if question.bias_gradient != NONE {
                gradients[question.bias_gradient as usize] += slope;
            }
            let sides = [(rows, slope * share), (question.context as usize..question.context as usize + 1, slope)];
            for (side, (rows, slope)) in sides.into_iter().enumerate() {
                let other = &features[(1 - side) * width..][..width];
                found.copy_from_slice(&weight[side * width..][..width]);
                for ((found, weight), other) in found.iter_mut().zip(&weight[2 * width..]).zip(other) {
                    *found = weight.mul_add(*other, *found);
                }
                for row in rows {
                    add_scaled(state_gradients.row(row), slope, found);
                }
            }
        }
    }
}

/// Adds a loss and its detail to their meter.
fn record(tally: LossTerm, reading: [f32; 2], gradients: &mut [f32]) {
    gradients[tally.meter as usize] += tally.share * reading[0];
    gradients[tally.meter as usize + 1] += tally.share * reading[1];
}
