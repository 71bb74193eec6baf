//! The innermost loop of every matrix product, attention's included.
//!
//! Each element of the result is one chain of fused multiply-adds, in the order of the inner index.
//! Its bits therefore do not depend on the other rows and columns, or on the width of a vector.
#![allow(unsafe_code)]

mod pairs;

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

pub(super) use self::pairs::Pairs;
use super::buffer::LINE;
use super::instructions::arch;
use super::simd::{prefetch, prefetch_far};
use super::view::{View, ViewMut};

/// The rows of a tile, whose sums stay in registers.
pub(super) const TILE_ROWS: usize = 6;

/// The left factor, whose elements are read one at a time and so may lie either way.
#[derive(Clone, Copy)]
pub(super) enum Left<'a> {
    Plain(View<'a>),
    Transposed(View<'a>),
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(super) enum Onto<'a> {
    Zero,
    Row(&'a [f32]),
    Output,
}

impl Onto<'_> {
    /// What some columns of the product are added to.
    pub fn select(self, columns: Range<usize>) -> Self {
        match self {
            Self::Row(row) => Self::Row(&row[columns]),
            whole => whole,
        }
    }
}

/// `output = left · right + onto`, for a `right` that fits in the cache.
pub(super) fn multiply(left: Left, right: View, onto: Onto, relu: bool, output: ViewMut) {
    Tiles::new(left, right, onto, relu, output).multiply();
}

/// The columns of the widest tile on this processor.
pub(super) fn tile_columns() -> usize {
    struct Columns;
    impl WithSimd for Columns {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            most_vectors::<S>() * S::F32_LANES
        }
    }
    arch().dispatch(Columns)
}

/// As many as leave registers for a row of the right factor.
const fn most_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// What one step along the inner index does to a vector of sums.
trait MultiplyAdd<S: Simd>: Copy {
    fn multiply_add(self, simd: S, left: S::f32s, right: S::f32s, sums: S::f32s) -> S::f32s;
}

#[derive(Clone, Copy)]
struct Floats;

impl<S: Simd> MultiplyAdd<S> for Floats {
    #[inline(always)]
    fn multiply_add(self, simd: S, left: S::f32s, right: S::f32s, sums: S::f32s) -> S::f32s {
        simd.mul_add_e_f32s(left, right, sums)
    }
}

/// The arguments of [`multiply`], checked against `shape`.
pub(super) struct Tiles<'a> {
    /// Rows, depth and columns.
    shape: [usize; 3],
    left: *const f32,
    /// To the next row, and to the next inner index.
    left_steps: [usize; 2],
    right: *const f32,
    right_stride: usize,
    /// The number is its stride.
    addend: Option<(*const f32, usize)>,
    relu: bool,
    output: *mut f32,
    output_stride: usize,
    ahead: &'a [f32],
    matrices: PhantomData<ViewMut<'a>>,
}

impl WithSimd for &Tiles<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.run(simd, Floats);
    }
}

impl<'a> Tiles<'a> {
    #[inline(always)]
    pub fn new(
        left: Left<'a>,
        right: View<'a>,
        onto: Onto<'a>,
        relu: bool,
        output: ViewMut<'a>,
    ) -> Self {
        let (left, [rows, depth], left_steps) = match left {
            Left::Plain(view) => (view, [view.rows(), view.columns()], [view.stride(), 1]),
            Left::Transposed(view) => (view, [view.columns(), view.rows()], [1, view.stride()]),
        };
        let columns = right.columns();
        assert!((rows, depth, columns) == (output.rows(), right.rows(), output.columns()));
        let addend = match onto {
            Onto::Zero => None,
            Onto::Row(row) => Some((row[..columns].as_ptr(), 0)),
            Onto::Output => Some((output.start().cast_const(), output.stride())),
        };
        Self {
            shape: [rows, depth, columns],
            left: left.start(),
            left_steps,
            right: right.start(),
            right_stride: right.stride(),
            addend,
            relu,
            output: output.start(),
            output_stride: output.stride(),
            ahead: &[],
            matrices: PhantomData,
        }
    }

    /// Has the first tiles bring `ahead` into the cache, a line for each step that they take.
    pub fn fetching(self, ahead: &'a [f32]) -> Self {
        Self { ahead, ..self }
    }

    pub fn multiply(self) {
        arch().dispatch(&self);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, step: impl MultiplyAdd<S>) {
        let (mut column, columns) = (0, self.shape[2]);
        while column < columns {
            column += match (columns - column) / S::F32_LANES {
                4.. if most_vectors::<S>() == 4 => self.strip::<S, 4, false>(simd, step, column),
                2.. => self.strip::<S, 2, false>(simd, step, column),
                1 => self.strip::<S, 1, false>(simd, step, column),
                0 => self.strip::<S, 1, true>(simd, step, column),
            };
        }
    }

    /// Does all rows of `VECTORS` vectors of columns, and tells how many columns that is. A `RAGGED`
    /// vector ends with the matrix.
    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize, const RAGGED: bool>(
        &self,
        simd: S,
        step: impl MultiplyAdd<S>,
        column: usize,
    ) -> usize {
        for row in (0..self.shape[0]).step_by(TILE_ROWS) {
            match self.shape[0] - row {
                1 => self.tile::<S, 1, VECTORS, RAGGED>(simd, step, row, column),
                2 => self.tile::<S, 2, VECTORS, RAGGED>(simd, step, row, column),
                3 => self.tile::<S, 3, VECTORS, RAGGED>(simd, step, row, column),
                4 => self.tile::<S, 4, VECTORS, RAGGED>(simd, step, row, column),
                5 => self.tile::<S, 5, VECTORS, RAGGED>(simd, step, row, column),
                _ => self.tile::<S, TILE_ROWS, VECTORS, RAGGED>(simd, step, row, column),
            }
        }
        VECTORS * S::F32_LANES
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize, const RAGGED: bool>(
        &self,
        simd: S,
        step: impl MultiplyAdd<S>,
        row: usize,
        column: usize,
    ) {
        let ([rows, depth, columns], [row_step, depth_step]) = (self.shape, self.left_steps);
        let lanes = if RAGGED { columns - column } else { S::F32_LANES };
        assert!(row + ROWS <= rows && column + VECTORS * lanes <= columns);
        let zero = simd.splat_f32s(0.0);
        let mut sums = [[zero; VECTORS]; ROWS];
        // With nothing left to fetch, one line that is at hand is asked for again and again.
        let (ahead, ahead_step) = match self.ahead.get(row / TILE_ROWS * depth * LINE) {
            Some(first) => (std::ptr::from_ref(first), LINE),
            None => (self.right, 0),
        };

        // SAFETY: the tile lies within `shape`, as asserted, and `shape` within every matrix.
        unsafe {
            let (left, right) = (self.left.add(row * row_step), self.right.add(column));
            let stride = self.output_stride;
            let output = self.output.add(row * stride + column);
            for i in 0..ROWS {
                for j in 0..VECTORS {
                    prefetch(output.add(i * stride + j * lanes));
                }
            }
            for k in 0..depth {
                prefetch_far(ahead.wrapping_add(k * ahead_step));
                let mut terms = [zero; VECTORS];
                for j in 0..VECTORS {
                    terms[j] = load(simd, right.add(k * self.right_stride + j * lanes), lanes);
                }
                for i in 0..ROWS {
                    let factor = simd.splat_f32s(*left.add(i * row_step + k * depth_step));
                    for j in 0..VECTORS {
                        sums[i][j] = step.multiply_add(simd, factor, terms[j], sums[i][j]);
                    }
                }
            }
            // Each step has its own loop, short enough to be unrolled, or the sums would leave
            // their registers.
            if let Some((addend, stride)) = self.addend {
                let addend = addend.add(row * stride + column);
                for i in 0..ROWS {
                    for j in 0..VECTORS {
                        let term = load(simd, addend.add(i * stride + j * lanes), lanes);
                        sums[i][j] = simd.add_f32s(sums[i][j], term);
                    }
                }
            }
            if self.relu {
                for sum in sums.as_flattened_mut() {
                    // Unlike a maximum, this keeps a NaN.
                    *sum = simd.select_f32s(simd.less_than_f32s(*sum, zero), zero, *sum);
                }
            }
            for i in 0..ROWS {
                for j in 0..VECTORS {
                    store(simd, output.add(i * stride + j * lanes), lanes, sums[i][j]);
                }
            }
        }
    }
}

/// # Safety
/// `lanes` floats from `start` on are readable.
#[inline(always)]
unsafe fn load<S: Simd>(simd: S, start: *const f32, lanes: usize) -> S::f32s {
    // SAFETY: neither arm reads more than `lanes` floats.
    unsafe {
        if lanes == S::F32_LANES {
            start.cast::<S::f32s>().read_unaligned()
        } else {
            simd.partial_load_f32s(std::slice::from_raw_parts(start, lanes))
        }
    }
}

/// # Safety
/// `lanes` floats from `start` on are writable.
#[inline(always)]
unsafe fn store<S: Simd>(simd: S, start: *mut f32, lanes: usize, values: S::f32s) {
    // SAFETY: neither arm writes more than `lanes` floats.
    unsafe {
        if lanes == S::F32_LANES {
            start.cast::<S::f32s>().write_unaligned(values);
        } else {
            simd.partial_store_f32s(std::slice::from_raw_parts_mut(start, lanes), values);
        }
    }
}
