//! GELU and Swish.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::rows::each_row;
use super::simd::{exp, sigmoid, vectorised};
use super::threads::{TASK_ROWS, each};
use super::view::{View, ViewMut};
use crate::Activation;

pub(super) fn activate(input: View, activation: Activation, output: ViewMut) {
    each_row!(output, |row, values| {
        let pairs = values.iter_mut().zip(input.row(row));
        match activation {
            Activation::Gelu => pairs.for_each(|(value, &x)| *value = x * normal(x).0),
            Activation::Swish => pairs.for_each(|(value, &x)| *value = x * sigmoid(x)),
        }
    });
}

pub(super) fn activate_backward(input: View, activation: Activation, gradient: ViewMut) {
    each_row!(gradient, |row, values| {
        let pairs = values.iter_mut().zip(input.row(row));
        match activation {
            Activation::Gelu => pairs.for_each(|(value, &x)| {
                let (below, density) = normal(x);
                *value *= x.mul_add(density, below);
            }),
            Activation::Swish => pairs.for_each(|(value, &x)| {
                let share = sigmoid(x);
                *value *= share * x.mul_add(1.0 - share, 1.0);
            }),
        }
    });
}

/// The normal distribution Φ(x) and its density, by Abramowitz and Stegun's formula 26.2.17,
/// which vectorises as a library's `erf` does not.
#[inline(always)]
fn normal(x: f32) -> (f32, f32) {
    let density = 0.5 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI * exp(-0.5 * x * x);
    let t = 1.0 / x.abs().mul_add(0.231_641_9, 1.0);
    let mut series = 1.330_274_5_f32;
    for coefficient in [-1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53, 0.0] {
        series = series.mul_add(t, coefficient);
    }
    let tail = density * series;
    (if x < 0.0 { tail } else { 1.0 - tail }, density)
}
