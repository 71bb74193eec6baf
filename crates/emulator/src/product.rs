//! Stands in for cuBLASLt.

use std::slice::from_raw_parts;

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
            read(product.left, shape.left),
            read(product.right, shape.right),
            product.accumulate.then(|| read(product.output, shape.output)),
            shape.bias.then(|| read(product.bias, Operand { rows: 1, ..shape.output })),
        )
    };
    let (left_shape, left_steps) = oriented(shape.left, shape.form == Form::WeightGradient);
    let (right_shape, right_steps) = oriented(shape.right, shape.form == Form::Forward);
    let depth = left_shape[1];
    assert_eq!((left_shape, right_shape), ([rows, depth], [depth, columns]));
    let mut sums = vec![0.0; rows * columns];
    // SAFETY: each matrix is dense, and has the shape that was just checked.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            depth,
            sums.as_mut_ptr(),
            1,
            columns as isize,
            false,
            left.as_ptr(),
            left_steps[1],
            left_steps[0],
            right.as_ptr(),
            right_steps[1],
            right_steps[0],
            0.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
    for row in 0..rows {
        for column in 0..columns {
            let mut sum = sums[row * columns + column];
            sum += before.as_ref().map_or(0.0, |before| before[row * columns + column]);
            sum += bias.as_ref().map_or(0.0, |bias| bias[column]);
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

/// The shape of a dense matrix or of its transpose, and the steps to its next row and column.
fn oriented(Operand { rows, columns, .. }: Operand, transposed: bool) -> ([usize; 2], [isize; 2]) {
    match transposed {
        true => ([columns, rows], [1, columns as isize]),
        false => ([rows, columns], [columns as isize, 1]),
    }
}

/// A dense copy of a matrix.
unsafe fn read(address: Address, operand: Operand) -> Vec<f32> {
    let Operand { rows, columns, stride, precision } = operand;
    assert!(address.is_multiple_of(16) && (stride * precision.bytes()).is_multiple_of(16));
    let mut values = Vec::with_capacity(rows * columns);
    for row in 0..rows {
        let start = address + (row * stride * precision.bytes()) as u64;
        // SAFETY: the caller vouches for the matrix.
        unsafe {
            match precision {
                Precision::F32 => values.extend(from_raw_parts(start as *const f32, columns)),
                Precision::Bf16 => values.extend(
                    from_raw_parts(start as *const bf16, columns).iter().map(|it| it.to_f32()),
                ),
            }
        }
    }
    values
}
