//! Tests of the whole model on real engines, with synthetic token ids.

mod architecture;
mod context;
mod heads;
mod masks;
mod parameters;
mod parity;
mod published;
mod saved;
mod search;
mod tuning;

use std::ops::Range;
use std::rc::Rc;

use mmt_emulator::Emulator;
use mmt_ops::{Alone, Engine, Kernels, Meter, Part, Precision, Tape, Term, gpu, open_cpu};
use mmt_spec::{Context, ContextEncoder, ContextTurn, Head, Languages, Norm, Row};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::peer::{Shard, TranslationLoss};
use crate::row::SPECIAL_TOKENS;
use crate::{Config, Discrimination, Heads, Model, Task, Translation, Vocabulary};

const KERNELS: [Kernels; 2] = [Kernels::Candle, Kernels::Fused];
const NORMS: [Norm; 2] = [Norm::Post, Norm::Pre];
const SUM: Term = Term { share: 1.0, weight: 1.0, meter: Meter(0) };

/// Three layers, so that the encoder has a first, a middle and a last.
fn config(norm: Norm) -> Config {
    let sizes = mmt_spec::Model { width: 32, ffn: 48, heads: 2, ..Default::default() };
    Config::new(
        Languages { source: "en".into(), target: "de".into() },
        mmt_spec::Model { layers: 3, decoder_layers: 3, norm, ..sizes }.into(),
        Vocabulary { size: 41, sha256: String::new(), special_tokens: Default::default() },
        Some(Context::default()),
        Heads { utterance: Some(Head::Linear), speaker: Some(Head::Product) },
    )
}

/// Each encoder that reads the history apart, with each placement of the norm.
fn configs_with_gates() -> impl Iterator<Item = Config> {
    let encoders = [ContextEncoder::Gate, ContextEncoder::Dia, ContextEncoder::MultiEncoder];
    encoders.into_iter().flat_map(|encoder| {
        let context = Some(Context::new(encoder, 3));
        NORMS.map(|norm| Config { context, ..plain(config(norm)) })
    })
}

fn plain(config: Config) -> Config {
    Config { context: None, heads: Heads::default(), ..config }
}

/// Initial weights with noise, so that no bias or table is zero and no gain is one.
fn noisy_weights(model: &Model, seed: u64) -> Vec<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut weights = model.initial_weights(seed);
    for (_, param) in model.layout().params() {
        weights[param.range()]
            .iter_mut()
            .for_each(|weight| *weight += random.random_range(-0.2..0.2));
    }
    weights
}

fn engine(model: &Model, weights: &[f32], kernels: Kernels) -> Box<dyn Engine> {
    let mut engine = open_cpu(model.layout(), kernels, Box::new(Alone::default())).unwrap();
    engine.load(Part::Weights, weights).unwrap();
    engine
}

/// The CUDA kernels, run on the host.
fn emulated_engine(model: &Model, weights: &[f32]) -> Box<dyn Engine> {
    let settings = gpu::Settings { precision: Precision::F32, graphs: true, reduces: false };
    let mut engine =
        gpu::open_untried(model.layout(), Rc::new(Emulator::default()), settings).unwrap();
    engine.load(Part::Weights, weights).unwrap();
    engine
}

/// Scores a whole target with its `<eos>`, by the training pass.
fn log_probability(model: &Model, engine: &mut dyn Engine, row: &Row, target: &[u32]) -> f32 {
    model.log_probabilities(engine, &[Translation { row: row.clone(), target }]).unwrap()[0]
}

fn record(model: &Model, shard: &Shard, mut tape: Tape) -> Tape {
    model.discrimination_loss(&mut tape, &shard.discriminations);
    for TranslationLoss { samples, smoothing, term } in &shard.translations {
        model.translation_loss(&mut tape, samples, *smoothing, *term);
    }
    tape
}

/// Random words, from which samples are cut.
struct Text(Vec<u32>);

impl Text {
    fn new(model: &Model) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let words = SPECIAL_TOKENS as u32..model.config().vocabulary_size as u32;
        Self((0..4096).map(|_| random.random_range(words.clone())).collect())
    }

    fn cut(&self, random: &mut ChaCha8Rng, lengths: Range<usize>) -> &[u32] {
        let length = random.random_range(lengths);
        &self.0[random.random_range(0..self.0.len() - length)..][..length]
    }

    /// The n-th has n turns of context, counted modulo `most_turns + 1`.
    fn rows(&self, count: usize, most_turns: usize, seed: u64) -> Vec<Row<'_>> {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let row = |index| {
            let turn = |_| ContextTurn::new(self.cut(random, 1..9), random.random());
            let context = (0..index % (most_turns + 1)).map(turn).collect();
            Row::new(context, self.cut(random, 1..12))
        };
        (0..count).map(row).collect()
    }

    /// Only the translations of [`Self::stage_three`], some of which have no history.
    fn chats(&self) -> Shard<'_> {
        Shard { discriminations: Vec::new(), ..self.stage_three(3) }
    }

    /// Eq. 14 at λ = 0.3: L_nct in meter 0, then L_ud, L_sd and their monolingual twins.
    fn stage_three(&self, most_turns: usize) -> Shard<'_> {
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        let pair = |row| Translation { row, target: self.cut(random, 0..14) };
        let samples: Vec<_> = self.rows(7, most_turns, 0).into_iter().map(pair).collect();
        let tokens: usize = samples.iter().map(|sample| sample.target.len() + 1).sum();
        let term = Term { share: 1.0 / tokens as f32, ..SUM };

        let (ud, sd) = (Task::Utterance, Task::Speaker);
        let losses = [(ud, 0.3 * 0.2), (sd, 0.3 * 0.6), (ud, 0.7 * 1.0), (sd, 0.7 * 0.2)];
        let mut discriminations = Vec::new();
        for ((task, weight), meter) in losses.into_iter().zip(1..) {
            let term = Term { share: 0.2, weight, meter: Meter(meter) };
            let sample = |row| Discrimination { row, task, label: random.random(), term };
            discriminations.extend(self.rows(5, most_turns, meter as u64).into_iter().map(sample));
        }
        Shard {
            translations: vec![TranslationLoss { samples, smoothing: 0.1, term }],
            discriminations,
        }
    }
}

fn largest(values: impl IntoIterator<Item = f32>) -> f32 {
    // Unlike `f32::max`, this lets a NaN through to fail its test.
    values.into_iter().map(f32::abs).max_by(f32::total_cmp).expect("there are values")
}

fn largest_difference(left: &[f32], right: &[f32]) -> f32 {
    assert_eq!(left.len(), right.len());
    largest(left.iter().zip(right).map(|(left, right)| left - right))
}
