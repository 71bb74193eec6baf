//! The fused kernels against the reference, and against themselves in other company.

mod fine_tuning;

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::compare::Comparison;
use crate::{
    Alone, Attention, Embedding, Engine, Layout, Lookup, MAX_ROW, Meter, Param, ParamGroup, Part,
    Precision, Projection, RelativePositions, Tape, Term, Update, Value,
};

#[track_caller]
fn check(seed: u64, heads: usize, head_size: usize, longest_row: usize) {
    check_in(Precision::F32, seed, heads, head_size, longest_row);
}

#[track_caller]
fn check_in(precision: Precision, seed: u64, heads: usize, head_size: usize, longest_row: usize) {
    let comparison = Comparison { seed, heads, head_size, longest_row, precision };
    let differences =
        comparison.run(|layout| super::open(layout, precision, Box::<Alone>::default())).unwrap();
    let failed: Vec<_> = differences.iter().filter(|difference| !difference.passes()).collect();
    assert!(failed.is_empty(), "{comparison:?}: {failed:#?}");
}

#[test]
fn random_shapes_match_the_reference() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for seed in 0..24 {
        let head_size = [8, 16, 24, 32, 40, 64, 13][seed as usize % 7];
        check(seed, random.random_range(1..6), head_size, random.random_range(2..150));
    }
}

#[test]
fn the_longest_rows_match_the_reference() {
    check(1, 2, 16, MAX_ROW);
}

#[test]
fn wide_states_match_the_reference() {
    check(1, 3, 128, 40);
}

#[test]
fn bf16_matches_the_reference() {
    check_in(Precision::Bf16, 1, 3, 13, 75);
    check_in(Precision::Bf16, 2, 8, 64, 20);
}

const PRECISIONS: [Precision; 2] = [Precision::F32, Precision::Bf16];
const HEADS: usize = 3;
const WIDTH: usize = HEADS * 24;
const VOCABULARY: usize = 601;

/// One layer, with products deeper than a block.
struct Toy {
    layout: Layout,
    tokens: Param,
    projections: [Projection; 3],
    norm: [Param; 2],
    buckets: Param,
}

impl Toy {
    fn new() -> Self {
        let mut layout = Layout::new(WIDTH, WIDTH / HEADS);
        let tokens = layout.add("tokens", VOCABULARY, WIDTH);
        let projections =
            [(3 * WIDTH, WIDTH), (328, WIDTH), (WIDTH, 328)].map(|(outputs, inputs)| Projection {
                weight: layout.add("weight", outputs, inputs),
                bias: Some(layout.add("bias", 1, outputs)),
            });
        let norm = ["gain", "bias"].map(|name| layout.add(name, 1, WIDTH));
        let buckets = layout.add_position_table("buckets", 32, HEADS);
        Self { layout, tokens, projections, norm, buckets }
    }

    fn open(&self) -> Box<dyn Engine> {
        self.open_in(Precision::F32)
    }

    fn open_in(&self, precision: Precision) -> Box<dyn Engine> {
        self.loaded(super::open(&self.layout, precision, Box::<Alone>::default()).unwrap())
    }

    fn open_in_int8(&self) -> Box<dyn Engine> {
        self.loaded(super::open_cpu_int8(&self.layout).unwrap())
    }

    fn loaded(&self, mut engine: Box<dyn Engine>) -> Box<dyn Engine> {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        let mut weights = vec![0.0; self.layout.size()];
        for (_, param) in self.layout.params() {
            weights[param.range()].fill_with(|| random.random_range(-0.2..0.2));
        }
        engine.load(Part::Weights, &weights).unwrap();
        engine
    }

    fn output(&self) -> Projection {
        Projection { weight: self.tokens, bias: None }
    }

    fn encode(&self, tape: &mut Tape, sentences: &[Vec<u32>], causal: bool) -> Value {
        let (mut positions, mut bounds) = (Vec::new(), Vec::new());
        for sentence in sentences {
            let (start, len) = (positions.len() as u32, sentence.len() as u32);
            positions.extend(0..len);
            bounds.extend((1..=len).map(|seen| [start, start + if causal { seen } else { len }]));
        }
        let bias = tape.position_bias(RelativePositions {
            table: self.buckets,
            two_sided: !causal,
            max_distance: 128,
            queries: positions.clone(),
            keys: positions.clone(),
        });
        let tokens = Lookup { table: self.tokens, ids: sentences.concat() };
        let states =
            tape.embed(Embedding { tokens, scale: 8.0, positions, extras: Vec::new() }, 0.1);
        let [query, key, value] = tape.linear(states, self.projections[0]).split();
        let spans = tape.spans(bounds);
        let attention = Attention { query, key, value, heads: HEADS, temperature: 4.0, spans };
        let mixed = tape.attend_biased(attention, Some(bias), 0.1);
        let hidden = tape.linear_relu(mixed, self.projections[1]);
        let hidden = tape.dropout(hidden, 0.1);
        let branch = tape.linear(hidden, self.projections[2]);
        let [gain, bias] = self.norm;
        tape.add_norm(
            states,
            branch,
            0.1,
            crate::RowNorm { gain, bias: Some(bias), epsilon: 1e-6, centred: true },
        )
        .normed
    }
}

fn sentences(seed: u64, lengths: Range<usize>) -> Vec<Vec<u32>> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let sentence = |len| (0..len).map(|_| random.random_range(0..VOCABULARY as u32)).collect();
    lengths.map(sentence).collect()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn training_gives_the_same_bits_on_any_number_of_threads() {
    let train = |precision| {
        let toy = Toy::new();
        let (mut engine, mut outcome) = (toy.open_in(precision), Vec::new());
        for steps in 1..4 {
            let (mut tape, sentences) = (Tape::with_dropout(steps), sentences(steps, 1..50));
            let states = toy.encode(&mut tape, &sentences, steps == 2);
            let term = Term { share: 1.0 / states.rows as f32, weight: 1.0, meter: Meter(0) };
            tape.cross_entropy(states, toy.output(), sentences.concat(), 0.1, term);
            let ranges = vec![ParamGroup { range: toy.tokens.offset..toy.layout.size(), steps }];
            let update =
                Update { rate: 0.01, betas: [0.9, 0.98], epsilon: 1e-9, clip: Some(0.1), ranges };
            let report = engine.step(&[vec![tape]], &update).unwrap().remove(0);
            assert!(report.gradient_norm.is_finite());
            outcome.extend([report.gradient_norm, report.readings[Meter(0)].loss]);
        }
        outcome.extend(engine.save(Part::Weights).unwrap());
        bits(&outcome)
    };
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| PRECISIONS.map(train))
    };
    let alone = on(1);
    assert!(alone[0] != alone[1], "bf16 rounds otherwise");
    for threads in [2, 3, 8] {
        assert!(on(threads) == alone, "on {threads} threads");
    }
}

#[test]
fn a_sentence_gives_the_same_bits_in_any_batch() {
    let toy = Toy::new();
    let engines = || PRECISIONS.map(|it| toy.open_in(it)).into_iter().chain([toy.open_in_int8()]);
    for (mut engine, causal) in [false, true].into_iter().flat_map(|it| engines().zip([it; 3])) {
        let mut infer = |sentences: &[Vec<u32>]| {
            let mut tape = Tape::without_dropout();
            let states = toy.encode(&mut tape, sentences, causal);
            tape.export(states);
            tape.top_k(states, toy.output(), 4, &[0]);
            let inference = engine.infer(&tape).unwrap();
            (bits(&inference.exports[0]), inference.candidates)
        };
        let sentences = sentences(3, 1..40);
        let (states, candidates): (Vec<_>, Vec<_>) = sentences.chunks(1).map(&mut infer).unzip();
        let alone = (states.concat(), candidates.concat());
        for size in [2, 7, sentences.len()] {
            let (states, candidates): (Vec<_>, Vec<_>) =
                sentences.chunks(size).map(&mut infer).unzip();
            assert!((states.concat(), candidates.concat()) == alone, "in batches of {size}");
        }
    }
}

#[test]
fn int8_is_near_f32_on_any_number_of_threads_and_follows_new_weights() {
    let (toy, mut tape) = (Toy::new(), Tape::without_dropout());
    let states = toy.encode(&mut tape, &sentences(5, 1..30), false);
    tape.export(states);
    let infer = |engine: &mut dyn Engine| engine.infer(&tape).unwrap().exports.remove(0);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            let mut engine = super::open_cpu_int8(&toy.layout).unwrap();
            // This rounds the weights while they are still zeros.
            infer(engine.as_mut());
            infer(toy.loaded(engine).as_mut())
        })
    };
    let (found, exact) = (on(1), infer(toy.open().as_mut()));
    let errors = found.iter().zip(&exact).map(|(found, exact)| (found - exact).powi(2));
    let error = (errors.sum::<f32>() / exact.iter().map(|it| it * it).sum::<f32>()).sqrt();
    assert!((1e-4..0.02).contains(&error), "{error}");
    assert!(bits(&on(3)) == bits(&found));
}

#[test]
fn in_int8_part_of_a_weight_gives_the_bits_that_the_whole_does() {
    let (toy, mut tape) = (Toy::new(), Tape::without_dropout());
    let states = toy.encode(&mut tape, &sentences(6, 1..2), false);
    let whole = toy.projections[0].weight;
    for weight in [whole, whole.select_rows(WIDTH..whole.rows)] {
        let projected = tape.linear(states, Projection { weight, bias: None });
        tape.export(projected);
    }
    let exports = toy.open_in_int8().infer(&tape).unwrap().exports;
    assert_eq!(bits(&exports[0][WIDTH..]), bits(&exports[1]));
}

#[test]
fn an_asked_token_has_the_bits_that_it_has_as_a_candidate() {
    let (toy, mut tape) = (Toy::new(), Tape::without_dropout());
    // These are more rows than one chunk of logits holds.
    let states = toy.encode(&mut tape, &sentences(4, 1..25), false);
    let mut offering = tape.clone();
    offering.top_k(states, toy.output(), 3, &[]);
    let offered = toy.open().infer(&offering).unwrap().candidates;
    let rows = offered.chunks(3).enumerate().map(|(row, best)| &best[..row % 4]);
    let asked: Vec<Vec<u32>> =
        rows.clone().map(|row| row.iter().map(|c| c.token).collect()).collect();
    tape.top_k_asking(states, toy.output(), 1, &[], &asked);
    let expected: Vec<f32> = rows.flatten().map(|candidate| candidate.log_probability).collect();
    assert_eq!(bits(&toy.open().infer(&tape).unwrap().asked), bits(&expected));
}
