//! One GPU gives the same bits in whatever order it runs its work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use mmt_emulator::Emulator;
use mmt_ops::compare::Comparison;
use mmt_ops::gpu::{self, Settings, StreamId};
use mmt_ops::{
    Attention, Embedding, Head, Layout, Lookup, Meter, Param, ParamGroup, Part, Precision,
    Projection, RelativePositions, Report, RowNorm, Sample, Tape, Term, Update,
};

const WIDTH: usize = 16;
const ROWS: u32 = 80;

/// Three layers with tied embeddings, a gate's score and a classifier: every kind of sum.
struct Model {
    layout: Layout,
    table: Param,
    buckets: Param,
    layers: Vec<([Projection; 3], RowNorm)>,
    head: Head,
}

impl Model {
    fn new() -> Self {
        let mut layout = Layout::new(WIDTH, WIDTH);
        let (table, buckets) =
            (layout.add("table", 11, WIDTH), layout.add_position_table("t", 8, 1));
        let mut add = |rows, columns| layout.add("", rows, columns);
        let mut layer = || {
            let projections = [3 * WIDTH, WIDTH, WIDTH]
                .map(|rows| Projection { weight: add(rows, WIDTH), bias: Some(add(1, rows)) });
            let (gain, bias) = (add(1, WIDTH), Some(add(1, WIDTH)));
            (projections, RowNorm { gain, bias, epsilon: 1e-6, centred: true })
        };
        let layers = vec![layer(), layer(), layer()];
        let head = Head { weight: add(1, 3 * WIDTH), bias: add(1, 1) };
        Self { layout, table, buckets, layers, head }
    }

    fn tape(&self, seed: u64) -> Tape {
        let (mut tape, rows) = (Tape::with_dropout(seed), 0..ROWS);
        let ids: Vec<u32> = rows.clone().map(|row| (row * row + seed as u32) % 22 % 11).collect();
        let [tokens, extra] =
            [ids.clone(), vec![3; ids.len()]].map(|ids| Lookup { table: self.table, ids });
        let positions: Vec<u32> = rows.clone().map(|row| row % 10).collect();
        let bias = Some(tape.position_bias(RelativePositions {
            table: self.buckets,
            two_sided: true,
            max_distance: 8,
            queries: positions.clone(),
            keys: positions.clone(),
        }));
        let spans = tape.spans(rows.map(|row| [row / 10 * 10, row / 10 * 10 + 10]).collect());
        let mut states =
            tape.embed(Embedding { tokens, scale: 2.0, positions, extras: vec![extra] }, 0.1);
        for &([qkv, expand, contract], norm) in &self.layers {
            let [query, key, value] = tape.linear(states, qkv).split();
            let attention = Attention { query, key, value, heads: 1, temperature: 4.0, spans };
            let mixed = tape.attend_biased(attention, bias, 0.1);
            let hidden = tape.linear_relu(mixed, expand);
            let branch = tape.linear(hidden, contract);
            states = tape.add_norm(states, branch, 0.1, norm).normed;
        }
        let Head { weight, bias } = self.head;
        let score = tape.score(
            states,
            Projection { weight: weight.select_columns(0..WIDTH), bias: Some(bias) },
        );
        let states = tape.add(states, score);
        let term = |meter| Term { share: 0.013, weight: 1.0, meter: Meter(meter) };
        let sample = |first: u32| Sample {
            head: self.head,
            utterance: first + 1..first + 5,
            context: first,
            label: first.is_multiple_of(3),
            term: term(1),
        };
        tape.discriminate(states, (0..ROWS).step_by(5).map(sample).collect());
        tape.cross_entropy(
            states,
            Projection { weight: self.table, bias: None },
            ids,
            0.1,
            term(0),
        );
        tape
    }
}

/// Gives the bits of the weights after three steps, and the reports.
fn train(emulator: &Rc<Emulator>, precision: Precision, graphs: bool) -> (Vec<u32>, Vec<Report>) {
    let (model, settings) = (Model::new(), Settings { precision, graphs, reduces: false });
    let mut engine = gpu::open_untried(&model.layout, emulator.clone(), settings).unwrap();
    let mut weights = vec![0.0; model.layout.size()];
    for index in model.layout.params().flat_map(|(_, param)| param.range()) {
        weights[index] = 0.4 * ((index * index) as f64 * 0.618).sin() as f32;
    }
    engine.load(Part::Weights, &weights).unwrap();
    let mut reports = Vec::new();
    for steps in 1..=3 {
        let ranges = vec![ParamGroup { range: model.table.range().start..weights.len(), steps }];
        let update =
            Update { rate: 0.01, betas: [0.9, 0.98], epsilon: 1e-9, clip: Some(0.1), ranges };
        reports.extend(engine.step(&[vec![model.tape(steps)]], &update).unwrap());
        if steps == 1 {
            // The launches of the timing are no part of a step.
            emulator.take_launches();
        }
    }
    reports.extend(engine.flush().unwrap());
    assert!(reports.iter().all(|report| report.gradient_norm.is_normal()), "{reports:?}");
    (engine.save(Part::Weights).unwrap().into_iter().map(f32::to_bits).collect(), reports)
}

#[test]
#[ignore = "needs a C++ compiler"]
fn every_schedule_gives_the_same_bits() {
    for precision in [Precision::F32, Precision::Bf16] {
        let in_order = Rc::new(Emulator::default());
        let expected = train(&in_order, precision, false);
        assert_eq!(in_order.take_launches()["batched product"], 2 * 3);
        for seed in 0..6u64 {
            let found =
                train(&Rc::new(Emulator::scheduled(seed)), precision, seed.is_multiple_of(2));
            assert!(found == expected, "{precision:?}, seed {seed}");
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn timing_picks_other_algorithms_and_changes_no_bit() {
    for precision in [Precision::F32, Precision::Bf16] {
        let expected = train(&Rc::new(Emulator::default()), precision, true);
        let (mut tuned, mut has_used_signs) = (Vec::new(), false);
        for seed in 0..4 {
            let emulator = Rc::new(Emulator::scheduled(seed).with_algorithms());
            assert!(train(&emulator, precision, true) == expected, "{precision:?}, seed {seed}");
            tuned.push(emulator.tuned_products());
            has_used_signs |= !emulator.take_launches().keys().any(|name| name.starts_with("relu"));
        }
        assert!(has_used_signs);
        // The trials are the same for every seed, so only the choices can make these differ.
        assert!(tuned.iter().any(|&count| count != tuned[0]), "{tuned:?}");
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn no_operation_has_a_race() {
    let precision = Precision::Bf16;
    train(&Rc::new(Emulator::scheduled(1).with_algorithms().watched()), precision, true);
    let comparison = Comparison { seed: 1, heads: 1, head_size: 16, longest_row: 20, precision };
    let (emulator, settings) =
        (Emulator::scheduled(2).watched(), Settings { precision, graphs: true, reduces: false });
    let found = comparison.run(|layout| gpu::open_untried(layout, Rc::new(emulator), settings));
    assert!(found.unwrap().iter().all(|difference| difference.passes()));
}

/// Gives the message with which `work` panics.
fn fault(work: impl FnOnce()) -> String {
    let fault = catch_unwind(AssertUnwindSafe(work)).expect_err("a fault is found");
    *fault.downcast().expect("a message")
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_missing_wait_is_found_whatever_the_schedule() {
    for (side, seed) in [StreamId::Weights, StreamId::Biases].into_iter().zip(0..) {
        for (stream, other) in [(side, StreamId::Main), (StreamId::Main, side)] {
            let emulator = Emulator::scheduled(seed).watched().without_waits(stream, other);
            let fault = fault(|| _ = train(&Rc::new(emulator), Precision::F32, false));
            assert!(fault.starts_with("a race") && fault.contains("does not wait"), "{fault}");
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_race_between_blocks_and_a_stray_access_are_found() {
    use mmt_ops::gpu::{Driver, Launch};

    // A block of this copy reads 8 KiB and writes 4 KiB.
    let copy = |to: u64| {
        let emulator = Emulator::default().watched();
        // The allocation is rounded up to 16 bytes, so the last stray access does no harm.
        let memory = emulator.allocate(20 * 1024 + 4096 - 8).unwrap();
        let arguments = vec![memory.address(), memory.address() + to, 4096];
        let launch = Launch { kernel: "narrow".into(), blocks: [2, 1], threads: 256, arguments };
        emulator.launch(StreamId::Main, &launch).unwrap();
    };
    assert_eq!(fault(|| copy(0)), "a race: one block of narrow writes what another uses");
    assert_eq!(fault(|| copy(16 * 1024)), "narrow writes outside of every allocation");
}
