//! Copies that lay a matrix out for [`super::tile`].

use super::buffer::LINE;
use super::simd::vectorised;
use super::view::{View, ViewMut};

pub(super) fn copy(input: View, mut output: ViewMut) {
    vectorised! {
        for row in 0..input.rows() {
            // Rows are too short for a call to `memcpy` to pay.
            let (lines, rest) = input.row(row).as_chunks::<LINE>();
            let (output_lines, output_rest) = output.row(row).as_chunks_mut::<LINE>();
            for (output, line) in output_lines.iter_mut().zip(lines) {
                *output = std::hint::black_box(*line);
            }
            if !rest.is_empty() {
                output_rest.copy_from_slice(rest);
            }
        }
    }
}

pub(super) fn transpose(input: View, mut output: ViewMut) {
    assert!((input.rows(), input.columns()) == (output.columns(), output.rows()));
    for column in 0..input.columns() {
        for (row, element) in output.row(column).iter_mut().enumerate() {
            *element = input.row(row)[column];
        }
    }
}
