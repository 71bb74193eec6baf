//! Stands in for cuBLASLt.

use half::bf16;
use mmt_ops::Precision;
use mmt_ops::gpu::{Address, Form, MatrixProduct, Operand};

/// # Safety
/// The product's addresses hold matrices of its shape.
pub(crate) unsafe fn multiply(product: &MatrixProduct) {
    let shape = product.shape;
    let Operand { rows, columns, stride, precision } = shape.output;
    // SAFETY: the caller vouches for the matrices.
    let (left, right, before, bias) = unsafe {
        (
            read(product.left, shape.left, shape.form == Form::WeightGradient),
            read(product.right, shape.right, shape.form != Form::Forward),
            product.accumulate.then(|| read(product.output, shape.output, false)),
            shape.bias.then(|| read(product.bias, Operand { rows: 1, ..shape.output }, false)),
        )
    };
    assert_eq!((left.len(), right.len(), left[0].len()), (rows, columns, right[0].len()));
    for (row, left) in left.iter().enumerate() {
        for (column, right) in right.iter().enumerate() {
            let mut sum = dot(left, right);
            sum += before.as_ref().map_or(0.0, |before| before[row][column]);
            sum += bias.as_ref().map_or(0.0, |bias| bias[0][column]);
            let (value, index) =
                (if shape.relu && sum < 0.0 { 0.0 } else { sum }, row * stride + column);
            // SAFETY: as above.
            unsafe {
                match precision {
                    Precision::F32 => *(product.output as *mut f32).add(index) = value,
                    Precision::Bf16 => {
                        *(product.output as *mut bf16).add(index) = bf16::from_f32(value)
                    }
                }
            }
        }
    }
}

/// It keeps sixteen running sums, which the compiler turns into vectors.
fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        (0..16).for_each(|stream| sums[stream] += left[stream] * right[stream]);
    }
    sums.into_iter().chain(left_rest.iter().zip(right_rest).map(|(a, b)| a * b)).sum()
}

/// A matrix's rows, or if `transposed` its columns.
unsafe fn read(address: Address, operand: Operand, transposed: bool) -> Vec<Vec<f32>> {
    let Operand { rows, columns, stride, precision } = operand;
    assert!(address.is_multiple_of(16) && (stride * precision.bytes()).is_multiple_of(16));
    // SAFETY: the caller vouches for the matrix.
    let element = |row: usize, column: usize| unsafe {
        match precision {
            Precision::F32 => *(address as *const f32).add(row * stride + column),
            Precision::Bf16 => (*(address as *const bf16).add(row * stride + column)).to_f32(),
        }
    };
    if transposed {
        (0..columns).map(|column| (0..rows).map(|row| element(row, column)).collect()).collect()
    } else {
        (0..rows).map(|row| (0..columns).map(|column| element(row, column)).collect()).collect()
    }
}
