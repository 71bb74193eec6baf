//! Stands in for cuBLASLt.

use std::slice::from_raw_parts;

use half::bf16;
use mmt_ops::Precision;
use mmt_ops::gpu::{Address, Form, MatrixProduct, Operand};

/// As on a GPU, some algorithms give other bits than the first. Number 1 splits each sum in two,
/// and number 2 rounds it to the output's type before it adds anything. Number 3 is like the first.
pub(crate) const ALGORITHMS: usize = 4;

/// Shows `touch` the address and the bytes of each row that the product reads or writes.
pub(crate) fn accesses(product: &MatrixProduct, mut touch: impl FnMut(Address, usize, bool)) {
    for single in singles(product) {
        let shape = single.shape;
        if shape.signs {
            touch(single.signs, shape.output.rows * shape.sign_stride() / 8, shape.relu);
        }
        let bias = Operand { rows: shape.bias.into(), ..shape.output };
        for (address, operand, writes) in [
            (single.left, shape.left, false),
            (single.right, shape.right, false),
            (single.bias, bias, false),
            (single.output, shape.output, true),
        ] {
            let Operand { rows, columns, stride, precision, .. } = operand;
            let starts = (0..rows).map(|row| address + (row * stride * precision.bytes()) as u64);
            starts.for_each(|start| touch(start, columns * precision.bytes(), writes));
        }
    }
}

/// # Safety
/// The product's addresses hold matrices of its shape.
pub(crate) unsafe fn multiply(product: &MatrixProduct) {
    let Operand { rows, stride, step, .. } = product.shape.output;
    assert!(product.shape.batch == 1 || step >= rows * stride, "a batch's outputs overlap");
    // SAFETY: the caller vouches for the matrices.
    singles(product).for_each(|single| unsafe { multiply_single(&single) });
}

/// The products of a batch.
fn singles(product: &MatrixProduct) -> impl Iterator<Item = MatrixProduct> {
    (0..product.shape.batch).map(move |index| {
        let place = |first: Address, operand: Operand| {
            first + (index * operand.step * operand.precision.bytes()) as u64
        };
        MatrixProduct {
            left: place(product.left, product.shape.left),
            right: place(product.right, product.shape.right),
            output: place(product.output, product.shape.output),
            ..*product
        }
    })
}

unsafe fn multiply_single(product: &MatrixProduct) {
    let shape = product.shape;
    let Operand { rows, columns, stride, precision, .. } = shape.output;
    assert!(product.output.is_multiple_of(16));
    // SAFETY: the caller vouches for the matrices.
    let (left, right, before, bias) = unsafe {
        (
            read(product.left, shape.left),
            read(product.right, shape.right),
            shape.accumulate.then(|| read(product.output, shape.output)),
            shape.bias.then(|| read(product.bias, Operand { rows: 1, ..shape.output })),
        )
    };
    let (left_shape, left_steps) = oriented(shape.left, shape.form == Form::WeightGradient);
    let (right_shape, right_steps) = oriented(shape.right, shape.form == Form::Forward);
    let depth = left_shape[1];
    assert_eq!((left_shape, right_shape), ([rows, depth], [depth, columns]));
    let mut sums = vec![0.0; rows * columns];
    let part = if product.algorithm == 1 { depth.div_ceil(2) } else { depth };
    for start in (0..depth).step_by(part) {
        // SAFETY: each matrix is dense, and has the shape that was just checked.
        unsafe {
            gemm::gemm(
                rows,
                columns,
                part.min(depth - start),
                sums.as_mut_ptr(),
                1,
                columns as isize,
                start > 0,
                left.as_ptr().offset(start as isize * left_steps[1]),
                left_steps[1],
                left_steps[0],
                right.as_ptr().offset(start as isize * right_steps[0]),
                right_steps[1],
                right_steps[0],
                1.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }
    if (product.algorithm, precision) == (2, Precision::Bf16) {
        sums.iter_mut().for_each(|sum| *sum = bf16::from_f32(*sum).to_f32());
    }
    for row in 0..rows {
        for column in 0..columns {
            let mut sum = sums[row * columns + column];
            sum += before.as_ref().map_or(0.0, |before| before[row * columns + column]);
            sum += bias.as_ref().map_or(0.0, |bias| bias[column]);
            let mut is_zeroed = shape.relu && sum < 0.0;
            if shape.signs {
                let bit = row * shape.sign_stride() + column;
                // SAFETY: the caller vouches for the signs.
                let byte = unsafe { &mut *(product.signs as *mut u8).add(bit / 8) };
                let own = 1 << (bit % 8);
                match (shape.relu, sum > 0.0) {
                    (true, true) => *byte |= own,
                    (true, false) => *byte &= !own,
                    (false, _) => is_zeroed = *byte & own == 0,
                }
            }
            let (value, index) = (if is_zeroed { 0.0 } else { sum }, row * stride + column);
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
    let Operand { rows, columns, stride, precision, .. } = operand;
    assert!(address.is_multiple_of(16));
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
