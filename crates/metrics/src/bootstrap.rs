//! The paired bootstrap (Koehn 2004), with the test statistic of Moses and sacreBLEU.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::Statistics;

/// Test sets drawn with replacement. Every system is scored on the same ones.
#[derive(Clone, Copy, Debug)]
pub struct Bootstrap {
    pub resamples: usize,
    pub seed: u64,
}

/// A system's score by one measure. A system is one run, or several that differ in their seeds.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// Each run's score on the test set.
    pub runs: Vec<f64>,
    /// The mean of the runs on each resample.
    resampled: Vec<f64>,
}

impl Bootstrap {
    /// The segments of one resample.
    pub fn draw(self, resample: usize, segments: usize) -> impl Iterator<Item = usize> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream(resample as u64);
        (0..segments).map(move |_| random.random_range(0..segments))
    }

    /// `runs` are of one test set, and not empty.
    pub fn estimate(self, runs: &[&Statistics]) -> Estimate {
        let resampled = (0..self.resamples).into_par_iter().map(|resample| {
            mean(runs.iter().map(|run| run.value_of(self.draw(resample, run.segments()))))
        });
        Estimate {
            runs: runs.iter().map(|run| run.value()).collect(),
            resampled: resampled.collect(),
        }
    }
}

impl Estimate {
    pub fn mean(&self) -> f64 {
        mean(self.runs.iter().copied())
    }

    /// The sample standard deviation of the runs, if there are several.
    pub fn spread(&self) -> Option<f64> {
        let mean = self.mean();
        let squares: f64 = self.runs.iter().map(|run| (run - mean).powi(2)).sum();
        (self.runs.len() > 1).then(|| (squares / (self.runs.len() - 1) as f64).sqrt())
    }

    /// The range of the middle 95% of the resampled scores.
    pub fn interval(&self) -> [f64; 2] {
        let mut sorted = self.resampled.clone();
        sorted.sort_by(f64::total_cmp);
        let tail = sorted.len() / 40;
        [sorted[tail], sorted[sorted.len() - 1 - tail]]
    }

    /// How often chance alone sets two systems this far apart.
    pub fn p_value(&self, other: &Self) -> f64 {
        let observed = (self.mean() - other.mean()).abs();
        let gaps = self.resampled.iter().zip(&other.resampled).map(|(own, its)| (own - its).abs());
        let centre = mean(gaps.clone());
        // sacreBLEU leaves out ties, and so finds a system significantly unlike itself.
        let as_far = gaps.filter(|gap| gap - centre >= observed).count();
        (as_far + 1) as f64 / (self.resampled.len() + 1) as f64
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
