//! How a stage's training has gone, at a size that does not grow with its steps.

use mmt_spec::{Metric, StepMetrics, Validation};
use serde::{Deserialize, Serialize};

const MAX_POINTS: usize = 300;
const MAX_VALIDATIONS: usize = 500;
const MAX_RESTARTS: usize = 100;

/// News for a stage's curve.
pub enum CurveUpdate {
    /// An attempt begins after this step. The first attempt is no restart, and is not shown.
    Start(Restart),
    Step(StepMetrics),
    Validation(Validation),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Curve {
    /// Names the values in each point.
    names: Vec<String>,
    /// Each point is the mean of up to this many steps. It doubles when there are too many.
    stride: u64,
    points: Vec<Point>,
    metric: Option<Metric>,
    validations: Vec<Score>,
    restarts: Vec<Restart>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Point {
    first: u64,
    last: u64,
    values: Vec<f32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Score {
    step: u64,
    value: f64,
    /// Whether it beat every earlier one.
    best: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restart {
    pub step: u64,
    pub reason: String,
}

impl Curve {
    /// A worker repeats its reports after a broken link, so what is not new is passed over.
    pub fn note(&mut self, update: CurveUpdate) {
        match update {
            CurveUpdate::Start(_) if self.stride == 0 => self.stride = 1,
            CurveUpdate::Start(restart) => self.restart(restart),
            CurveUpdate::Step(metrics) => self.step(&metrics),
            CurveUpdate::Validation(validation) => self.validate(&validation),
        }
    }

    /// The weighted loss so far, as at most `count` means.
    pub fn trend(&self, count: usize) -> Vec<f32> {
        let (all, count) = (self.points.len(), count.min(self.points.len()));
        let parts = (0..count).map(|at| &self.points[at * all / count..(at + 1) * all / count]);
        let mean = |part: &[Point]| {
            part.iter().map(|point| point.values[0]).sum::<f32>() / part.len() as f32
        };
        parts.map(mean).collect()
    }

    /// The steps since the checkpoint will be taken again.
    fn restart(&mut self, restart: Restart) {
        self.points.retain(|point| point.last <= restart.step);
        self.validations.retain(|score| score.step <= restart.step);
        if self.points.is_empty() {
            self.stride = 1;
        }
        if self.restarts.len() == MAX_RESTARTS {
            self.restarts.remove(0);
        }
        self.restarts.push(restart);
    }

    fn step(&mut self, metrics: &StepMetrics) {
        if self.points.last().is_some_and(|point| metrics.step <= point.last) {
            return;
        }
        // JSON has no infinity.
        let narrowed = |(name, value): (_, f64)| (name, (value as f32).clamp(f32::MIN, f32::MAX));
        let values;
        (self.names, values) = metrics.scalars().map(narrowed).unzip();
        self.add(Point { first: metrics.step, last: metrics.step, values });
        while self.points.len() > MAX_POINTS {
            self.stride *= 2;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.add(point));
        }
    }

    fn add(&mut self, new: Point) {
        self.stride = self.stride.max(1);
        let bucket = |point: &Point| point.last.div_ceil(self.stride);
        match self.points.last_mut().filter(|last| bucket(last) == bucket(&new)) {
            Some(last) => last.absorb(&new),
            None => self.points.push(new),
        }
    }

    fn validate(&mut self, &Validation { step, metric, value, best, .. }: &Validation) {
        if self.validations.last().is_some_and(|score| step <= score.step) {
            return;
        }
        if self.validations.len() == MAX_VALIDATIONS {
            let kept = self.validations.iter().rposition(|score| score.best);
            let scores = std::mem::take(&mut self.validations).into_iter().enumerate();
            let spared = scores.filter(|&(index, _)| index % 2 == 1 || Some(index) == kept);
            self.validations = spared.map(|(_, score)| score).collect();
        }
        self.metric = Some(metric);
        self.validations.push(Score { step, value, best });
    }
}

impl Point {
    fn absorb(&mut self, later: &Self) {
        let steps = |point: &Self| (point.last - point.first) as f64 + 1.0;
        let share = steps(later) / (steps(self) + steps(later));
        for (mean, &value) in self.values.iter_mut().zip(&later.values) {
            *mean = (f64::from(*mean) * (1.0 - share) + f64::from(value) * share) as f32;
        }
        self.last = later.last;
    }
}

#[cfg(test)]
mod tests {
    use std::ops::RangeInclusive;

    use super::*;

    fn start(curve: &mut Curve, step: u64) {
        curve.note(CurveUpdate::Start(Restart { step, reason: "a rank was killed".into() }));
    }

    /// The loss is the step's number. Every tenth step is validated, and step 70 is the best.
    fn train(curve: &mut Curve, steps: RangeInclusive<u64>) {
        for step in steps {
            let (value, metric, best) = (step as f64, Metric::Bleu, step <= 70);
            curve.note(CurveUpdate::Step(StepMetrics {
                step,
                loss: value,
                ..StepMetrics::default()
            }));
            if step % 10 == 0 {
                let accuracies = <_>::default();
                let validation =
                    Validation { step, metric, value, best, accuracies, ..Validation::default() };
                curve.note(CurveUpdate::Validation(validation));
            }
        }
    }

    #[test]
    fn a_long_stage_keeps_few_points_that_are_the_means_of_all_its_steps() {
        let mut curve = Curve::default();
        start(&mut curve, 0);
        train(&mut curve, 1..=200_000);
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&curve.points.len()));
        assert_eq!((curve.points[0].first, curve.points.last().unwrap().last), (1, 200_000));
        assert!(curve.points.windows(2).all(|pair| pair[0].last + 1 == pair[1].first));
        for Point { first, last, values } in &curve.points {
            assert!((values[0] * 2.0 / (first + last) as f32 - 1.0).abs() < 1e-4);
        }
        assert!((MAX_VALIDATIONS / 2..=MAX_VALIDATIONS).contains(&curve.validations.len()));
        assert_eq!(curve.validations.iter().rfind(|score| score.best).unwrap().step, 70);
        assert!(curve.restarts.is_empty());
        assert!(crate::json::json(&curve).len() < 50_000);
    }

    #[test]
    fn a_restart_goes_back_to_its_checkpoint_and_a_repeated_report_adds_nothing() {
        let mut curve = Curve::default();
        start(&mut curve, 0);
        train(&mut curve, 1..=35);
        start(&mut curve, 20);
        assert_eq!((curve.points.len(), curve.validations.len()), (20, 2));
        train(&mut curve, 21..=40);
        train(&mut curve, 25..=40);
        assert_eq!((curve.points.len(), curve.validations.len()), (40, 4));
        assert_eq!(curve.restarts.iter().map(|it| it.step).collect::<Vec<_>>(), [20]);
        assert_eq!(curve.trend(4), [5.5, 15.5, 25.5, 35.5]);
        assert_eq!((curve.trend(99).len(), Curve::default().trend(4).len()), (40, 0));
    }
}
