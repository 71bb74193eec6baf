//! Whole steps: shards, reports and updates.

use rand::Rng;

use super::distance::{self, unless, worst};
use super::fixture::VOCABULARY;
use super::{EnginePair, cases};
use crate::{Engine, Meter, ParamGroup, Part, Report, Result, Tape, Term, Update};

const PARTS: [Part; 3] = [Part::Weights, Part::FirstMoments, Part::SecondMoments];
/// Enough for an engine that records a graph on the second or third sight of a shape to replay it.
const STEPS: u64 = 5;

type Step = (Vec<Vec<Tape>>, Update);

impl EnginePair {
    pub(super) fn adam(&mut self) -> Result<f32> {
        // From zero moments, an update is the gradient's sign, which rounding flips where it is small.
        for (part, range) in [(Part::FirstMoments, -1e-4..1e-4), (Part::SecondMoments, 1e-6..2e-6)]
        {
            let f = &mut self.fixture;
            let mut moments = vec![0.0; f.layout.size()];
            for (_, param) in f.layout.params() {
                moments[param.range()].fill_with(|| f.random.random_range(range.clone()));
            }
            self.load(part, &moments)?;
        }
        let steps: Vec<_> = (1..=STEPS).map(|step| self.step(step)).collect();
        let [found, expected] = self.both(|engine| run(engine, &steps))?;
        let mut errors = vec![distance::lists(&found, &expected, |found, expected| {
            // The heads learn, so a logit may now lie near zero and the answers are left out.
            let losses =
                [0, 1, 2].map(|meter| [found, expected].map(|r| r.readings[Meter(meter)].loss));
            let norms = [found.gradient_norm, expected.gradient_norm];
            worst(
                losses
                    .into_iter()
                    .chain([norms])
                    .map(|[found, expected]| distance::numbers(found, expected)),
            )
        })];

        for part in PARTS {
            let mut saved = self.both(|engine| engine.save(part))?;
            if part == Part::Weights {
                for weights in &mut saved {
                    weights
                        .iter_mut()
                        .zip(&self.fixture.weights)
                        .for_each(|(new, old)| *new -= old);
                }
            }
            errors.push(distance::parameters(&self.fixture.layout, &saved[0], &saved[1]));
        }

        // An engine that keeps its weights in a second form must have brought that up to date.
        self.reference.load(Part::Weights, &self.tested.save(Part::Weights)?)?;
        for case in [cases::pre_norm, cases::adapters] {
            let tape = self.fixture.record(case, false);
            errors.push(self.values(&tape)?);
        }
        Ok(worst(errors))
    }

    /// Neither the step with a non-finite gradient nor a sound one after it may change anything.
    pub(super) fn divergence(&mut self) -> Result<f32> {
        let (f, mut tape) = (&mut self.fixture, Tape::without_dropout());
        let states = tape.embed(f.embedding(3), 0.0);
        let term = Term { weight: f32::INFINITY, ..f.term(3, 0) };
        tape.cross_entropy(states, f.output(), f.ids(3, VOCABULARY), 0.1, term);
        let mut steps = [self.step(STEPS + 1), self.step(STEPS + 2)];
        steps[0].0.push(vec![tape]);

        let engine = self.tested.as_mut();
        let state = |engine: &mut dyn Engine| {
            PARTS.iter().map(|&part| engine.save(part)).collect::<Result<Vec<_>>>()
        };
        let before = state(engine)?;
        let reports = run(engine, &steps)?;
        let noticed = reports.first().is_some_and(|report| !report.gradient_norm.is_finite());
        Ok(unless(noticed && state(engine)? == before))
    }

    /// Two shards, and parameters of two ages after some that are left alone.
    fn step(&mut self, step: u64) -> Step {
        let f = &mut self.fixture;
        let shards =
            vec![vec![f.record(cases::layer, true)], vec![f.record(cases::embedding, true)]];
        let (first, border) = (f.params.tokens.offset, f.params.norms.offset);
        let update = Update {
            // The matrices shrink with the width, and should change by a few parts in a hundred.
            rate: (0.02 + 0.004 * step as f32) / (f.layout.width() as f32).sqrt(),
            betas: [0.9, 0.98],
            epsilon: 1e-3,
            clip: [None, Some(0.5), Some(1e3)][step as usize % 3],
            ranges: vec![
                ParamGroup { range: first..border, steps: step + 6 },
                ParamGroup { range: border..f.layout.size(), steps: step },
            ],
        };
        (shards, update)
    }
}

fn run(engine: &mut dyn Engine, steps: &[Step]) -> Result<Vec<Report>> {
    let mut reports = Vec::new();
    for (shards, update) in steps {
        reports.extend(engine.step(shards, update)?);
    }
    reports.extend(engine.flush()?);
    Ok(reports)
}
