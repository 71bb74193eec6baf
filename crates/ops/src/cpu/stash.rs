//! Rounds states to 16 bits while they wait for the backward pass.
//!
//! They become multiples of a unit that follows the largest among their neighbours. For all but
//! the smallest, that is finer than the bf16 which the products round them to.

use super::rows::each_row;
use super::simd::vectorised;
use super::threads::{TASK_ROWS, each};
use super::view::{View, ViewMut};
use crate::program::Stash;

pub(super) fn stash(states: View, stash: ViewMut) {
    /// Adding it leaves a number's nearest integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    /// One over any unit is then finite.
    const SMALLEST: f32 = 1e-30;

    each_row!(stash, |row, words| {
        let (units, words) = words.split_at_mut(states.columns().div_ceil(Stash::COLUMNS));
        let multiples = bytemuck::cast_slice_mut::<_, i16>(words).chunks_mut(Stash::COLUMNS);
        for ((values, multiples), unit) in
            states.row(row).chunks(Stash::COLUMNS).zip(multiples).zip(units)
        {
            // By their bits, a NaN is the largest, so the unit passes it on.
            let mut largest = SMALLEST.to_bits();
            for value in values {
                largest = largest.max(value.abs().to_bits());
            }
            *unit = f32::from_bits(largest) / f32::from(i16::MAX);
            let scale = unit.recip();
            for (multiple, value) in multiples.iter_mut().zip(values) {
                *multiple = value.mul_add(scale, ROUNDER).to_bits() as i16;
            }
        }
    });
}

pub(super) fn restore(stash: View, states: ViewMut) {
    each_row!(states, |row, values| {
        let (units, words) = stash.row(row).split_at(values.len().div_ceil(Stash::COLUMNS));
        let multiples = bytemuck::cast_slice::<_, i16>(words).chunks(Stash::COLUMNS);
        for ((values, multiples), unit) in
            values.chunks_mut(Stash::COLUMNS).zip(multiples).zip(units)
        {
            for (value, &multiple) in values.iter_mut().zip(multiples) {
                *value = f32::from(multiple) * unit;
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restored(values: &[f32]) -> Vec<f32> {
        let words = values.len().div_ceil(Stash::COLUMNS) + values.len().div_ceil(2);
        let (mut room, mut found) = (vec![0.0; words], vec![0.0; values.len()]);
        stash(View::new(values, values.len()), ViewMut::new(&mut room, words));
        restore(View::new(&room, words), ViewMut::new(&mut found, values.len()));
        found
    }

    #[test]
    fn a_value_moves_by_half_a_unit_at_most() {
        let sizes = [3e38, 1.0, 0.0, 1e-25];
        let value = |at: usize| sizes[at / Stash::COLUMNS] * (at as f32).sin();
        let values: Vec<_> = (0..3 * Stash::COLUMNS + 7).map(value).collect();
        for (at, (found, expected)) in restored(&values).iter().zip(&values).enumerate() {
            assert!((found - expected).abs() <= sizes[at / Stash::COLUMNS] / 64e3, "at {at}");
        }
    }

    #[test]
    fn what_is_not_finite_stays_so() {
        for bad in [f32::NAN, -f32::NAN, f32::NEG_INFINITY] {
            assert!(!restored(&[1.0, bad, 2.0])[1].is_finite());
        }
    }
}
