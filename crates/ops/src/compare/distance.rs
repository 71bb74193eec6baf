//! Relative errors. Whatever is not a number, or has the wrong length, is infinitely far off.

use crate::layout::ALIGNMENT;
use crate::{Layout, Meter, Readings};

/// The terms of a lone number may cancel, so it is measured against at least their usual size.
const USUAL_SIZE: f32 = 0.25;

pub(super) fn worst(errors: impl IntoIterator<Item = f32>) -> f32 {
    let counted = |error: f32| if error.is_nan() { f32::INFINITY } else { error };
    errors.into_iter().map(counted).fold(0.0, f32::max)
}

/// Gives the error of something that is either right or wrong.
pub(super) fn unless(right: bool) -> f32 {
    if right { 0.0 } else { f32::INFINITY }
}

pub(super) fn numbers(found: f32, expected: f32) -> f32 {
    (found - expected).abs() / expected.abs().max(USUAL_SIZE)
}

/// Gives the relative error in the L2 norm. Where zeros are expected, only zeros will do.
pub(super) fn tensors(found: &[f32], expected: &[f32]) -> f32 {
    let (mut error, mut size) = (0.0, 0.0);
    for (&found, &expected) in found.iter().zip(expected) {
        error += f64::from(found - expected).powi(2);
        size += f64::from(expected).powi(2);
    }
    let relative = if error == 0.0 { 0.0 } else { (error / size).sqrt() as f32 };
    worst([relative, unless(found.len() == expected.len())])
}

pub(super) fn lists<T>(found: &[T], expected: &[T], distance: impl Fn(&T, &T) -> f32) -> f32 {
    let errors = found.iter().zip(expected).map(|(found, expected)| distance(found, expected));
    worst(errors.chain([unless(found.len() == expected.len())]))
}

/// Compares two flat buffers, one parameter at a time.
pub(super) fn parameters(layout: &Layout, found: &[f32], expected: &[f32]) -> f32 {
    worst(layout.params().map(|(_, param)| {
        let range = param.range();
        let gap = &found[range.end..range.end.next_multiple_of(ALIGNMENT)];
        let error = match (&found[range.clone()], &expected[range]) {
            (&[found], &[expected]) => numbers(found, expected),
            (found, expected) => tensors(found, expected),
        };
        worst([error, unless(gap.iter().all(|&value| value == 0.0))])
    }))
}

pub(super) fn readings(found: &Readings, expected: &Readings) -> f32 {
    worst((0..Meter::COUNT).map(Meter).flat_map(|meter| {
        let (found, expected) = (found[meter], expected[meter]);
        [numbers(found.loss, expected.loss), numbers(found.detail, expected.detail)]
    }))
}
