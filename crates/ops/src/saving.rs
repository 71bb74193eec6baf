//! What an engine gives out of its state, without holding up its steps.

use rayon::prelude::*;

use crate::Result;

/// Waits for a flat buffer that is on its way to the host. Any thread may call it.
pub type Saving = Box<dyn FnOnce() -> Result<Vec<f32>> + Send>;

/// What ranks compare in place of a whole buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checksum {
    /// Each place has its own odd factor, so a change to any one value changes the sum.
    pub sum: u64,
    pub is_finite: bool,
}

impl Checksum {
    pub fn of(values: &[f32]) -> Self {
        let sum = (values.par_iter().enumerate())
            .map(|(place, value)| u64::from(value.to_bits()).wrapping_mul(2 * place as u64 + 1))
            .reduce(|| 0, u64::wrapping_add);
        Self { sum, is_finite: values.par_iter().all(|value| value.is_finite()) }
    }
}
