//! Chooses each product's algorithm by timing.
//!
//! Timings differ from process to process, and results must not. So the driver's first algorithm
//! defines a product's bits, and another may replace it only if it gives the same ones.

mod trial;

use std::collections::hash_map::{Entry, HashMap};

use super::buffers::Addresses;
use super::launches::typed;
use super::{Driver, Launch, MatrixProduct, Operand, ProductShape};
use crate::Result;
use crate::program::Call;
use trial::Trial;

/// All common shapes come within so many programs. A rarer one would not repay its timing.
const START_UP_PROGRAMS: usize = 100;
/// A gain smaller than this may be noise.
const LEAST_GAIN: f64 = 1.03;

#[derive(Default)]
pub(super) struct Algorithms {
    chosen: HashMap<ProductShape, usize>,
    /// For the forward and the backward product of a ReLU: their algorithms, if they share its signs.
    with_signs: HashMap<[ProductShape; 2], Option<[usize; 2]>>,
    programs: usize,
}

impl Algorithms {
    pub fn chosen(&self, shape: &ProductShape) -> usize {
        self.chosen.get(shape).copied().unwrap_or(0)
    }

    pub fn with_signs(&self, pair: &[ProductShape; 2]) -> Option<[usize; 2]> {
        self.with_signs.get(pair).copied().flatten()
    }

    /// During start-up, times the products of `calls` that are new. No choice changes later.
    pub fn learn(
        &mut self,
        driver: &dyn Driver,
        addresses: Addresses,
        calls: &[Call],
    ) -> Result<()> {
        if self.programs == START_UP_PROGRAMS {
            return Ok(());
        }
        self.programs += 1;
        for call in calls {
            let Some(MatrixProduct { shape, .. }) = addresses.product(call) else { continue };
            if let Entry::Vacant(new) = self.chosen.entry(shape) {
                new.insert(fastest(driver, shape)?);
            }
            if let Call::ReluProduct(relu) = call
                && !relu.is_forward()
            {
                let pair = addresses.pair(relu);
                let plain = pair.map(|shape| self.chosen(&shape));
                if let Entry::Vacant(new) = self.with_signs.entry(pair) {
                    new.insert(fastest_with_signs(driver, pair, plain)?);
                }
            }
        }
        Ok(())
    }
}

fn fastest(driver: &dyn Driver, shape: ProductShape) -> Result<usize> {
    let count = driver.algorithms(&shape)?;
    if count <= 1 {
        return Ok(0);
    }
    let Some(trial) = Trial::new(driver, shape)? else { return Ok(0) };
    let (expected, first) = (trial.result(0)?, trial.seconds(0)?);
    let other = trial.fastest(1..count, &expected)?;
    Ok(other.filter(|(_, seconds)| seconds * LEAST_GAIN < first).map_or(0, |(other, _)| other))
}

/// Gives none unless both products can beat their `plain` algorithms and the kernel after them.
fn fastest_with_signs(
    driver: &dyn Driver,
    pair: [ProductShape; 2],
    plain: [usize; 2],
) -> Result<Option<[usize; 2]>> {
    let signed = pair.map(|shape| ProductShape { signs: true, ..shape });
    // Not every GPU has these epilogues, and none needs them.
    let counts = signed.map(|shape| driver.algorithms(&shape).unwrap_or(0));
    if counts.contains(&0) {
        return Ok(None);
    }
    let Some(forward) = Trial::new(driver, pair[0])? else { return Ok(None) };
    let Some(mut backward) = Trial::new(driver, pair[1])? else { return Ok(None) };
    let Operand { rows, columns, stride, precision, .. } = pair[0].output;
    let shaped = |trial: &Trial| [trial.product.output, rows as u64, columns as u64, stride as u64];
    let relu = Launch::over(typed("relu_backward", precision), rows * columns / 8);
    backward.then = Some(relu.with(shaped(&forward)).with(shaped(&backward)));
    backward.product.signs = forward.product.signs;

    let (mut chosen, mut before, mut after) = ([0; 2], 0.0, 0.0);
    let mut trials = [forward, backward];
    for (index, trial) in trials.iter_mut().enumerate() {
        let expected = trial.result(plain[index])?;
        before += trial.seconds(plain[index])?;
        (trial.product.shape, trial.then) = (signed[index], None);
        let Some((algorithm, seconds)) = trial.fastest(0..counts[index], &expected)? else {
            return Ok(None);
        };
        (chosen[index], after) = (algorithm, after + seconds);
        // The backward trial reads what the chosen forward algorithm leaves.
        trial.result(algorithm)?;
    }
    Ok((after * LEAST_GAIN < before).then_some(chosen))
}
