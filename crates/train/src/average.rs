//! Averages the weights of a stage's best validations.

use crate::Result;
use crate::recipe::Recipe;
use crate::state::Floats;

/// The mean of the weights, in the stage's layout.
///
/// Adapters are merged first, since the mean of their products is not the product of their means.
/// The sum is of the differences from `best`, so a weight that never changed keeps its value exactly.
pub(crate) fn mean(recipe: &Recipe, best: &[f32], others: &[Floats]) -> Result<Vec<f32>> {
    let best = recipe.merged(best);
    let mut sums = vec![0.0_f32; best.len()];
    for other in others {
        let other = recipe.merged(other.get()?);
        for (sum, (other, best)) in sums.iter_mut().zip(other.iter().zip(&*best)) {
            *sum += other - best;
        }
    }
    let count = (others.len() + 1) as f32;
    sums.iter_mut().zip(&*best).for_each(|(sum, best)| *sum = best + *sum / count);
    Ok(sums)
}
