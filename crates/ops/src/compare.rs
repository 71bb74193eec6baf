//! Compares an engine with the reference.

mod adam;
mod cases;
mod decoding;
mod distance;
mod fixture;
#[cfg(test)]
mod tests;

use crate::{Alone, Engine, Layout, Part, Precision, Result, Tape, reference};
use cases::{CASES, Case};
use distance::worst;
use fixture::Fixture;

/// What to compare, on seeded random inputs.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub seed: u64,
    pub heads: usize,
    pub head_size: usize,
    /// The longest sequence. Every comparison also has odd lengths and a length of 1.
    pub longest_row: usize,
    /// The precision of the tested engine sets the tolerance.
    pub precision: Precision,
}

/// How far one operation is from the reference.
#[derive(Clone, Debug)]
pub struct Difference {
    pub operation: String,
    /// The worst relative error over its values and gradients.
    pub error: f32,
    pub tolerance: f32,
}

impl Difference {
    pub fn passes(&self) -> bool {
        self.error <= self.tolerance
    }
}

impl Comparison {
    /// Runs every operation on one engine from `open`, and on the reference on the CPU.
    pub fn run(
        &self,
        open: impl FnOnce(&Layout) -> Result<Box<dyn Engine>>,
    ) -> Result<Vec<Difference>> {
        let fixture = Fixture::new(self);
        let mut bench = EnginePair {
            tested: open(&fixture.layout)?,
            reference: reference::open_cpu(
                &fixture.layout,
                Precision::F32,
                Box::<Alone>::default(),
            )?,
            fixture,
        };
        let weights = bench.fixture.weights.clone();
        bench.load(Part::Weights, &weights)?;

        let mut errors = Vec::new();
        for (operation, case) in CASES {
            errors.push((operation, bench.with_and_without_dropout(case)?));
        }
        errors.push(("several tapes in a shard", bench.shard()?));
        errors.push(("top-k", bench.top_k()?));
        errors.push(("attention over a cache", bench.cached_attention()?));
        errors.push(("Adam", bench.adam()?));
        // Last, because no engine applies an update after it.
        errors.push(("non-finite gradient", bench.divergence()?));

        let tolerance = match self.precision {
            Precision::F32 => 1e-4,
            // Each rounding is up to 2⁻⁹, and a gradient has been through a dozen of them.
            Precision::Bf16 => 3e-2,
        };
        let difference = |(operation, error): (&str, f32)| Difference {
            operation: operation.into(),
            error,
            tolerance,
        };
        Ok(errors.into_iter().map(difference).collect())
    }
}

/// Two engines that are given the same work. Its checks give their worst relative error.
struct EnginePair {
    tested: Box<dyn Engine>,
    reference: Box<dyn Engine>,
    fixture: Fixture,
}

impl EnginePair {
    /// The results of the tested engine, and of the reference.
    fn both<T>(&mut self, mut work: impl FnMut(&mut dyn Engine) -> Result<T>) -> Result<[T; 2]> {
        Ok([work(self.tested.as_mut())?, work(self.reference.as_mut())?])
    }

    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        self.both(|engine| engine.load(part, values)).map(drop)
    }

    fn values(&mut self, tape: &Tape) -> Result<f32> {
        let [found, expected] = self.both(|engine| engine.infer(tape))?;
        let exports =
            distance::lists(&found.exports, &expected.exports, |f, e| distance::tensors(f, e));
        Ok(worst([exports, distance::readings(&found.readings, &expected.readings)]))
    }

    fn gradients(&mut self, shard: &[Tape]) -> Result<f32> {
        let [found, expected] = self.both(|engine| engine.gradient(shard))?;
        let gradients = distance::parameters(&self.fixture.layout, &found.0, &expected.0);
        Ok(worst([gradients, distance::readings(&found.1, &expected.1)]))
    }

    fn with_and_without_dropout(&mut self, case: Case) -> Result<f32> {
        let mut errors = Vec::new();
        for dropout in [false, true] {
            let tape = self.fixture.record(case, dropout);
            errors.extend([self.values(&tape)?, self.gradients(&[tape])?]);
        }
        Ok(worst(errors))
    }

    fn shard(&mut self) -> Result<f32> {
        let cases: [Case; 3] = [cases::pre_norm, cases::discrimination, cases::embedding];
        let shard = cases.map(|case| self.fixture.record(case, true));
        self.gradients(&shard)
    }
}
