//! The gradient's norm, and Adam in one pass.

use super::buffer::Buffer;
use super::simd::{dot, vectorised};
use super::threads::each;
use crate::Update;
use crate::layout::Trained;

/// How many elements make a task.
const STRETCH: usize = 1 << 14;
/// The moments of a rare token fade towards denormal numbers, which some processors are slow on.
const SMALLEST_MOMENT: f32 = 1e-30;

pub(super) fn norm(gradient: &[f32], scratch: &mut Buffer) -> f32 {
    let squares = scratch.resize(gradient.len().div_ceil(STRETCH));
    each(squares.iter_mut().zip(gradient.chunks(STRETCH)), |(sum, part)| *sum = dot(part, part));
    squares.iter().copied().map(f64::from).sum::<f64>().sqrt() as f32
}

/// The gradient and the moments are packed.
pub(super) fn apply(
    update: &Update,
    trained: &Trained,
    gradient: &[f32],
    norm: f32,
    weights: &mut [f32],
    mut moments: [&mut [f32]; 2],
) {
    let scale = update.clip.map_or(1.0, |clip| (clip / norm).min(1.0));
    for group in &update.ranges {
        let corrections = update.corrections(group);
        for [flat, packed] in trained.parts(group.range.clone()) {
            let [m, v] = moments.each_mut().map(|part| part[packed.clone()].chunks_mut(STRETCH));
            let w = weights[flat].chunks_mut(STRETCH);
            each(gradient[packed].chunks(STRETCH).zip(w).zip(m.zip(v)), |((g, w), (m, v))| {
                vectorised!(step(update, corrections, scale, g, [w, m, v]))
            });
        }
    }
}

#[inline(always)]
fn step(update: &Update, corrections: [f32; 2], scale: f32, g: &[f32], [w, m, v]: [&mut [f32]; 3]) {
    let Update { rate, betas: [beta1, beta2], epsilon, .. } = *update;
    let flush = |moment: f32| if moment.abs() < SMALLEST_MOMENT { 0.0 } else { moment };
    for ((g, w), (m, v)) in g.iter().zip(w).zip(m.iter_mut().zip(v)) {
        let g = g * scale;
        *m = flush(beta1 * *m + (1.0 - beta1) * g);
        *v = flush(beta2 * *v + (1.0 - beta2) * g * g);
        *w -= rate * corrections[0] * *m / ((*v * corrections[1]).sqrt() + epsilon);
    }
}
