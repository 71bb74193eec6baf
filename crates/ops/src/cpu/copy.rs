//! Copies that lay a matrix out for [`super::tile`].

use super::buffer::{Buffer, LINE};
use super::simd::prefetch;
use super::view::{View, ViewMut};

/// A matrix in `buffer`, which `fill` writes, given its floats and its stride.
pub(super) fn laid_out(
    buffer: &mut Buffer,
    [rows, columns]: [usize; 2],
    fill: impl FnOnce(&mut [f32], usize),
) -> View<'_> {
    // An odd number of lines keeps the rows from evicting each other from the cache.
    let stride = (columns.div_ceil(LINE) | 1) * LINE;
    let floats = buffer.resize(rows * stride);
    fill(floats, stride);
    View::new(floats, stride).select(0..rows, 0..columns)
}

pub(super) fn copy(input: View, mut output: ViewMut) {
    // The processor does not look ahead from one short row to the next by itself.
    const ROWS_AHEAD: usize = 12;
    for row in 0..input.rows() {
        let ahead = input.start().wrapping_add((row + ROWS_AHEAD) * input.stride());
        (0..input.columns()).step_by(LINE).for_each(|column| prefetch(ahead.wrapping_add(column)));
        output.row(row).copy_from_slice(input.row(row));
    }
}

/// If `output` has more columns than `input` has rows, the last is repeated.
pub(super) fn transpose(input: View, mut output: ViewMut) {
    assert!(input.rows() <= output.columns() && input.columns() == output.rows());
    let done = squares::transpose(input, &mut output);
    for column in done..input.columns() {
        for (row, element) in output.row(column).iter_mut().enumerate() {
            *element = input.row(row.min(input.rows() - 1))[column];
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod squares {
    pub fn transpose(_: super::View, _: &mut super::ViewMut) -> usize {
        0
    }
}

#[cfg(target_arch = "x86_64")]
mod squares {
    use std::arch::x86_64::__m256;
    use std::array::from_fn;

    use bytemuck::cast;
    use pulp::x86::V3;

    use super::{View, ViewMut};
    use crate::cpu::simd::vectorised;

    const SIDE: usize = 8;

    /// Does as many of `input`'s columns as fill whole squares, and tells how many that is.
    #[allow(clippy::needless_range_loop)]
    pub fn transpose(input: View, output: &mut ViewMut) -> usize {
        let fits = output.columns().is_multiple_of(SIDE);
        let Some(simd) = V3::try_new().filter(|_| fits) else { return 0 };
        let squares = input.columns() / SIDE;
        vectorised! {
                for down in 0..output.columns() / SIDE {
                    let row = |i: usize| input.row((down * SIDE + i).min(input.rows() - 1));
                    let rows: [&[[f32; SIDE]]; SIDE] = from_fn(|i| row(i).as_chunks().0);
                    for across in 0..squares {
                        let square = transposed(simd, from_fn(|i| cast(rows[i][across])));
                        for (i, vector) in square.into_iter().enumerate() {
                            output.row(across * SIDE + i).as_chunks_mut::<SIDE>().0[down] = cast(vector);
                        }
                    }
                }
        }
        squares * SIDE
    }

    /// Interleaves floats, then pairs, then halves.
    #[inline(always)]
    fn transposed(V3 { avx, .. }: V3, rows: [__m256; SIDE]) -> [__m256; SIDE] {
        let (mut pairs, mut quads, mut columns) = (rows, rows, rows);
        for i in [0, 2, 4, 6] {
            pairs[i] = avx._mm256_unpacklo_ps(rows[i], rows[i + 1]);
            pairs[i + 1] = avx._mm256_unpackhi_ps(rows[i], rows[i + 1]);
        }
        for (to, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
            quads[to] = avx._mm256_shuffle_ps::<0x44>(pairs[from], pairs[from + 2]);
            quads[to + 1] = avx._mm256_shuffle_ps::<0xee>(pairs[from], pairs[from + 2]);
        }
        for i in 0..4 {
            columns[i] = avx._mm256_permute2f128_ps::<0x20>(quads[i], quads[i + 4]);
            columns[i + 4] = avx._mm256_permute2f128_ps::<0x31>(quads[i], quads[i + 4]);
        }
        columns
    }
}
