//! The product of two strips.

use bytemuck::{cast, cast_slice};
use pulp::x86::V4;
use pulp::{Simd, f32x16};

use super::Line;
use crate::cpu::buffer::LINE;
use crate::cpu::simd::{prefetch, vectorised};
use crate::cpu::tile::Onto;
use crate::cpu::view::ViewMut;

/// A tile covers at most 16 rows by 16 columns of the output.
#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    pub simd: V4,
    pub left: &'a [Line],
    pub right: &'a [Line],
    pub onto: Onto<'a>,
    pub relu: bool,
}

impl Tile<'_> {
    #[inline(always)]
    pub fn run(self, output: ViewMut) {
        match (output.rows(), output.columns()) {
            (LINE, LINE) => self.whole::<LINE>(output),
            (4, LINE) => self.whole::<4>(output),
            _ => self.ragged(output),
        }
    }

    /// Works on a copy that has whole lines.
    #[inline(never)]
    fn ragged(self, mut output: ViewMut) {
        let (mut lines, mut bias) = ([[0.0; LINE]; LINE], [0.0; LINE]);
        let (rows, columns) = (output.rows(), output.columns());
        let mut tile = self;
        match self.onto {
            Onto::Zero => {}
            Onto::Row(row) => {
                bias[..columns].copy_from_slice(row);
                tile.onto = Onto::Row(&bias);
            }
            Onto::Output => {
                (0..rows).for_each(|i| lines[i][..columns].copy_from_slice(output.row(i)))
            }
        }
        let copy = ViewMut::new(lines.as_flattened_mut(), LINE);
        vectorised! {
            match rows {
                ..=4 => tile.whole::<4>(copy),
                5..=8 => tile.whole::<8>(copy),
                _ => tile.whole::<LINE>(copy),
            }
        }
        (0..rows).for_each(|i| output.row(i).copy_from_slice(&lines[i][..columns]));
    }

    /// Each step has its own loop, short enough to be unrolled, or the sums would leave their
    /// registers.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn whole<const ROWS: usize>(self, mut output: ViewMut) {
        let Self { simd, left, right, onto, relu } = self;
        let mut output = output.select(0..ROWS, 0..LINE);
        for i in 0..ROWS {
            prefetch(output.row(i).as_ptr());
        }
        let mut sums = sums::<ROWS>(simd, left, right);
        let zero = simd.splat_f32s(0.0);
        let load = |floats: &[f32]| bytemuck::pod_read_unaligned(cast_slice(floats));
        for i in 0..ROWS {
            let scales = simd.mul_f32s(simd.splat_f32s(left[0][i]), cast(right[0]));
            sums[i] = simd.mul_f32s(sums[i], scales);
        }
        match onto {
            Onto::Zero => {}
            Onto::Row(bias) => {
                for i in 0..ROWS {
                    sums[i] = simd.add_f32s(sums[i], load(bias));
                }
            }
            Onto::Output => {
                for i in 0..ROWS {
                    sums[i] = simd.add_f32s(sums[i], load(output.row(i)));
                }
            }
        }
        if relu {
            for sum in &mut sums {
                // Unlike a maximum, this keeps a NaN.
                *sum = simd.select_f32s(simd.less_than_f32s(*sum, zero), zero, *sum);
            }
        }
        for i in 0..ROWS {
            output.row(i).copy_from_slice(&cast::<_, Line>(sums[i]));
        }
    }
}

/// A tile is one vector wide, so that each left value is used once and is read by the instruction
/// that uses it. A broadcast of its own would take an adder's turn.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn sums<const ROWS: usize>(simd: V4, left: &[Line], right: &[Line]) -> [f32x16; ROWS] {
    let mut sums = [cast(right[1]); ROWS];
    for i in 0..ROWS {
        sums[i] = simd.add_f32s(sums[i], simd.splat_f32s(left[1][i]));
    }
    for (a, b) in left[2..].as_chunks::<3>().0.iter().zip(right[2..].as_chunks::<3>().0) {
        let b: [f32x16; 3] = cast(*b);
        for i in 0..ROWS {
            let first = simd.add_f32s(simd.splat_f32s(a[0][i]), b[1]);
            let second = simd.add_f32s(simd.splat_f32s(a[1][i]), b[0]);
            sums[i] = simd.mul_add_f32s(simd.splat_f32s(a[2][i]), b[2], sums[i]);
            sums[i] = simd.mul_add_f32s(first, second, sums[i]);
        }
    }
    sums
}
