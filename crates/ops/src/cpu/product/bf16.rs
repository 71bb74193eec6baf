//! Rounds the factors of a product to bf16.
//!
//! The processor multiplies pairs: two neighbours along the inner index share the 32 bits of a
//! float, with the first in the low half. An odd one out is paired with zero.

use crate::cpu::buffer::LINE;
use crate::cpu::simd::{prefetch, vectorised};
use crate::cpu::view::{View, ViewMut};

/// The bits of the nearest bf16, as an f32. A tie goes to the even one.
#[inline(always)]
pub(in crate::cpu) fn nearest(value: f32) -> u32 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    // Rounding could carry a NaN over to zero, or cut it down to infinity.
    (if value.is_nan() { f32::NAN.to_bits() } else { rounded }) & 0xffff_0000
}

pub(in crate::cpu) fn round(values: &mut [f32]) {
    vectorised! {
        for value in values {
            *value = f32::from_bits(nearest(*value));
        }
    }
}

/// Pairs the neighbours within each row.
pub(super) fn pair_columns(input: View, mut output: ViewMut) {
    vectorised! {
        for row in 0..input.rows() {
            look_ahead(input, row + 2);
            let halves: &mut [u16] = bytemuck::cast_slice_mut(output.row(row));
            halves[input.columns()..].iter_mut().take(1).for_each(|odd| *odd = 0);
            for (half, &value) in halves.iter_mut().zip(input.row(row)) {
                *half = (nearest(value) >> 16) as u16;
            }
        }
    }
}

/// Pairs each even row with the next.
pub(super) fn pair_rows(input: View, mut output: ViewMut) {
    vectorised! {
        for row in 0..input.rows() / 2 {
            look_ahead(input, 2 * row + 12);
            look_ahead(input, 2 * row + 13);
            let values = input.row(2 * row).iter().zip(input.row(2 * row + 1));
            for (pair, (&first, &second)) in output.row(row).iter_mut().zip(values) {
                *pair = f32::from_bits(nearest(first) >> 16 | nearest(second));
            }
        }
    }
    if input.rows() % 2 == 1 {
        for (pair, &first) in
            output.row(input.rows() / 2).iter_mut().zip(input.row(input.rows() - 1))
        {
            *pair = f32::from_bits(nearest(first) >> 16);
        }
    }
}

/// The processor does not look ahead from one short row to the next by itself.
#[inline(always)]
fn look_ahead(input: View, row: usize) {
    if row < input.rows() {
        input.row(row).chunks(LINE).for_each(|line| prefetch(line.as_ptr()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_the_half_crate() {
        for high in 0..=u32::from(u16::MAX) {
            for low in [0, 1, 0x7fff, 0x8000, 0x8001, 0xffff] {
                let value = f32::from_bits(high << 16 | low);
                let (found, expected) = (nearest(value), half::bf16::from_f32(value).to_f32());
                let both_nan = f32::from_bits(found).is_nan() && expected.is_nan();
                assert!(found == expected.to_bits() || both_nan, "{:x}", value.to_bits());
            }
        }
    }
}
