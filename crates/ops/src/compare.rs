//! Compares an engine with the reference.
//!
//! No one tolerance suits all operations in bf16, because some magnify a rounding error several
//! times and others not at all. So the comparison measures that: it runs the same inputs through a
//! reference that rounds every state and gradient to bf16, and allows a multiple of its error.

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

/// The largest relative error of one rounding to bf16. No operation is expected to do better.
const ONE_ROUNDING: f32 = 1.0 / 256.0;
/// A sound engine rounds at about the same places as the rounding reference, but in other
/// directions. Its error is the norm of many such roundings, so it is about as large.
const MARGIN: f32 = 3.0;
/// An error above this is a fault, whatever rounding may do.
const MOST_ERROR: f32 = 0.1;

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
        self.run_with_adapters(None, open)
    }

    /// [`Self::run`], with adapters of a given `rank`. It decides which products a GPU uses.
    pub fn run_with_adapters(
        &self,
        rank: Option<usize>,
        open: impl FnOnce(&Layout) -> Result<Box<dyn Engine>>,
    ) -> Result<Vec<Difference>> {
        let rank = rank.unwrap_or(8);
        let mut pair = EnginePair::new(self, rank, open)?;
        let (mut rounding, mut differences) = (None, Vec::new());
        for (index, (operation, check)) in checks().enumerate() {
            let error = pair.measure(index, check)?;
            let mut tolerance = match self.precision {
                Precision::F32 => 1e-4,
                Precision::Bf16 => MARGIN * ONE_ROUNDING,
            };
            if self.precision == Precision::Bf16 && error > tolerance && error <= MOST_ERROR {
                let rounding = match &mut rounding {
                    Some(pair) => pair,
                    none => none.insert(EnginePair::new(self, rank, reference::open_rounding)?),
                };
                let expected = rounding.measure(index, check)?;
                tolerance = (MARGIN * expected).clamp(tolerance, MOST_ERROR);
            }
            differences.push(Difference { operation: operation.into(), error, tolerance });
        }
        Ok(differences)
    }
}

#[derive(Clone, Copy)]
enum Check {
    Case(Case),
    Other(fn(&mut EnginePair) -> Result<f32>),
}

fn checks() -> impl Iterator<Item = (&'static str, Check)> {
    CASES.into_iter().map(|(operation, case)| (operation, Check::Case(case))).chain([
        ("several tapes in a shard", Check::Other(EnginePair::shard)),
        ("the same bits twice", Check::Other(EnginePair::repetition)),
        ("top-k", Check::Other(EnginePair::top_k)),
        ("attention over a cache", Check::Other(EnginePair::cached_attention)),
        // These are last, because one changes the weights and no update follows the other.
        ("Adam", Check::Other(EnginePair::adam)),
        ("non-finite gradient", Check::Other(EnginePair::divergence)),
    ])
}

/// Two engines that are given the same work. Its checks give their worst relative error.
struct EnginePair {
    tested: Box<dyn Engine>,
    reference: Box<dyn Engine>,
    fixture: Fixture,
}

impl EnginePair {
    fn new(
        comparison: &Comparison,
        rank: usize,
        open: impl FnOnce(&Layout) -> Result<Box<dyn Engine>>,
    ) -> Result<Self> {
        let fixture = Fixture::new(comparison, rank);
        let (layout, weights) = (&fixture.layout, fixture.weights.clone());
        let reference = reference::open_cpu(layout, Precision::F32, Box::<Alone>::default())?;
        let mut pair = Self { tested: open(layout)?, reference, fixture };
        pair.load(Part::Weights, &weights)?;
        Ok(pair)
    }

    /// The `index`-th check gets the same inputs whichever others have run.
    fn measure(&mut self, index: usize, check: Check) -> Result<f32> {
        self.fixture.random.set_stream(1 + index as u64);
        self.fixture.random.set_word_pos(0);
        match check {
            Check::Case(case) => self.with_and_without_dropout(case),
            Check::Other(check) => check(self),
        }
    }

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

    /// A GPU launches the first run kernel by kernel, and replays the second as a graph.
    fn repetition(&mut self) -> Result<f32> {
        let cases: [Case; 2] = [cases::layer, cases::alike_layers];
        let shard = cases.map(|case| self.fixture.record(case, true));
        let first = self.tested.gradient(&shard)?;
        Ok(distance::unless(self.tested.gradient(&shard)? == first))
    }
}
