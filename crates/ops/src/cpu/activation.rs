//! GELU and Swish, alone or as gates.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::rows::each_row;
use super::simd::{exp, sigmoid, vectorised};
use super::threads::{TASK_ROWS, each};
use super::view::{View, ViewMut};
use crate::Activation;

/// Compiles `$body` for each activation, with `$curve` giving its value and its slope at a point.
macro_rules! with_curve {
    ($activation:expr, |$curve:ident| $body:expr) => {
        match $activation {
            Activation::Gelu => with_curve!(@ gelu, $curve, $body),
            Activation::GeluTanh => with_curve!(@ gelu_tanh, $curve, $body),
            Activation::Swish => with_curve!(@ swish, $curve, $body),
        }
    };
    (@ $function:ident, $curve:ident, $body:expr) => {{
        let $curve = $function;
        $body
    }};
}

pub(super) fn activate(input: View, activation: Activation, output: ViewMut) {
    with_curve!(activation, |curve| each_row!(output, |row, values| {
        for (value, &x) in values.iter_mut().zip(input.row(row)) {
            *value = curve(x).0;
        }
    }));
}

pub(super) fn activate_backward(input: View, activation: Activation, gradient: ViewMut) {
    with_curve!(activation, |curve| each_row!(gradient, |row, values| {
        for (value, &x) in values.iter_mut().zip(input.row(row)) {
            *value *= curve(x).1;
        }
    }));
}

pub(super) fn gated(input: View, activation: Activation, output: ViewMut) {
    with_curve!(activation, |curve| each_row!(output, |row, values| {
        let (gates, linear) = input.row(row).split_at(values.len());
        for (value, (&x, linear)) in values.iter_mut().zip(gates.iter().zip(linear)) {
            *value = curve(x).0 * linear;
        }
    }));
}

/// `given` is the gradient of the output, and `found` that of the input.
pub(super) fn gated_backward(input: View, activation: Activation, given: View, found: ViewMut) {
    with_curve!(activation, |curve| each_row!(found, |row, values| {
        let (gates, linear) = input.row(row).split_at(given.columns());
        let (of_gates, of_linear) = values.split_at_mut(given.columns());
        let inputs = gates.iter().zip(linear).zip(given.row(row));
        for ((of_gate, of_linear), ((&x, linear), given)) in
            of_gates.iter_mut().zip(of_linear).zip(inputs)
        {
            let (value, slope) = curve(x);
            (*of_gate, *of_linear) = (given * linear * slope, given * value);
        }
    }));
}

#[inline(always)]
fn gelu(x: f32) -> (f32, f32) {
    let (below, density) = normal(x);
    (x * below, x.mul_add(density, below))
}

/// (1 + tanh u) / 2 is σ(2u), where u = √(2 / π) · (x + 0.044715 x³).
#[inline(always)]
fn gelu_tanh(x: f32) -> (f32, f32) {
    const LINEAR: f32 = 2.0 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI;
    const CUBIC: f32 = 0.044_715 * LINEAR;
    let share = sigmoid(x * (x * x).mul_add(CUBIC, LINEAR));
    let steepness = (x * x).mul_add(3.0 * CUBIC, LINEAR);
    (x * share, share * (x * steepness).mul_add(1.0 - share, 1.0))
}

#[inline(always)]
fn swish(x: f32) -> (f32, f32) {
    let share = sigmoid(x);
    (x * share, share * x.mul_add(1.0 - share, 1.0))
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
