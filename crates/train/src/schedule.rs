//! What changes with the step: the learning rate, and the ramps of the losses.

use mmt_spec::{Optimizer, Plateau, Ramp, Schedule};
use serde::{Deserialize, Serialize};

/// The rate of the schedule's step `n`, from 1, before any cut for a plateau. A linear schedule
/// ends with step `last`.
pub(crate) fn learning_rate(optimizer: &Optimizer, width: usize, n: u64, last: u64) -> f64 {
    let [n, warmup, last] = [n, optimizer.warmup, last].map(|steps| steps as f64);
    let share_of_peak = match optimizer.schedule {
        _ if n <= warmup => n / warmup,
        Schedule::InverseSqrt => (warmup / n).sqrt(),
        // It reaches zero just after the last step, which would otherwise be wasted.
        Schedule::Linear => (last + 1.0 - n) / (last + 1.0 - warmup),
        Schedule::Plateau { .. } => 1.0,
    };
    optimizer.peak_rate(width) * share_of_peak
}

/// How validation has gone under a plateau schedule.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PlateauState {
    /// How many validations have followed the last gain or cut.
    misses: u64,
    cuts: u32,
}

impl PlateauState {
    pub fn note(&mut self, plateau: Plateau, is_gain: bool) {
        self.misses = if is_gain { 0 } else { self.misses + 1 };
        if self.misses == plateau.patience {
            (self.misses, self.cuts) = (0, self.cuts + 1);
        }
    }

    /// What the cuts so far multiply the rate by.
    pub fn factor(self, schedule: Schedule) -> f64 {
        match schedule {
            Schedule::Plateau { plateau } => (0..self.cuts).map(|_| plateau.factor).product(),
            Schedule::InverseSqrt | Schedule::Linear => 1.0,
        }
    }
}

/// What multiplies a loss at the stage's own `step` of `steps` (Eq. 14).
pub(crate) fn ramp_factor(ramp: Option<Ramp>, step: u64, steps: u64) -> f64 {
    let lambda = step.min(steps) as f64 / steps as f64;
    match ramp {
        None => 1.0,
        Some(Ramp::Up) => lambda,
        Some(Ramp::Down) => 1.0 - lambda,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(value: f64, expected: f64) {
        assert!((value / expected - 1.0).abs() < 1e-12, "{value} is not {expected}");
    }

    #[test]
    fn the_default_rate_is_the_transformers() {
        for n in [1, 100, 3999, 4000, 4001, 200_000] {
            let steps = n as f64;
            let expected = 512_f64.powf(-0.5) * steps.powf(-0.5).min(steps * 4000_f64.powf(-1.5));
            assert_close(learning_rate(&Optimizer::default(), 512, n, 5000), expected);
        }
    }

    #[test]
    fn a_linear_rate_climbs_to_its_peak_and_falls_towards_zero() {
        let optimizer = Optimizer {
            learning_rate: Some(0.01),
            warmup: 10,
            schedule: Schedule::Linear,
            ..Optimizer::default()
        };
        for (n, expected) in [(1, 0.001), (10, 0.01), (60, 0.005), (109, 0.0001)] {
            assert_close(learning_rate(&optimizer, 512, n, 109), expected);
        }
        assert_close(learning_rate(&optimizer, 512, 5, 5), 0.005);
    }

    #[test]
    fn a_plateau_cuts_the_rate_after_each_run_of_misses() {
        let plateau = Plateau { factor: 0.5, patience: 2 };
        let mut state = PlateauState::default();
        let factors = [true, false, true, false, false, false, false, true].map(|is_gain| {
            state.note(plateau, is_gain);
            state.factor(Schedule::Plateau { plateau })
        });
        assert_eq!(factors, [1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 0.25, 0.25]);
    }

    #[test]
    fn ramps_cross_over_the_stage() {
        let factors = |ramp| [1, 2, 3, 4].map(|step| ramp_factor(ramp, step, 4));
        assert_eq!(factors(Some(Ramp::Up)), [0.25, 0.5, 0.75, 1.0]);
        assert_eq!(factors(Some(Ramp::Down)), [0.75, 0.5, 0.25, 0.0]);
        assert_eq!(factors(None), [1.0; 4]);
    }
}
