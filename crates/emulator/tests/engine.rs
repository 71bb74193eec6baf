//! The CUDA kernels and the GPU engine against the reference, on the host.

use std::rc::Rc;
use std::thread;

use mmt_emulator::{Counts, Emulator, group};
use mmt_ops::compare::Comparison;
use mmt_ops::gpu::{self, Settings};
use mmt_ops::{
    Alone, Embedding, Error, Inference, Kernels, Layout, Lookup, Meter, Param, ParamGroup, Part,
    Precision, Projection, Tape, Term, Tracer, Update,
};

fn settings(precision: Precision) -> Settings {
    Settings { precision, graphs: true, reduces: false }
}

fn check(heads: usize, head_size: usize, longest_row: usize) {
    for precision in [Precision::F32, Precision::Bf16] {
        let seed = (heads * head_size) as u64;
        compare(Comparison { seed, heads, head_size, longest_row, precision });
    }
}

fn compare(comparison: Comparison) {
    let (emulator, settings) = (Rc::new(Emulator::default()), settings(comparison.precision));
    let differences =
        comparison.run(|layout| gpu::open_untried(layout, emulator.clone(), settings)).unwrap();
    let close: Vec<_> = differences.iter().filter(|it| it.error > 0.6 * it.tolerance).collect();
    println!("{comparison:?} comes close in {close:?}");
    let failed: Vec<_> = differences.iter().filter(|difference| !difference.passes()).collect();
    assert!(failed.is_empty(), "{comparison:?}: {failed:#?}");
    assert!(emulator.counts().replays > 0, "the comparison replays a graph");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn every_size_of_head_matches_the_reference() {
    for (head_size, heads) in gpu::HEAD_SIZES.into_iter().zip([3, 2, 1, 1]) {
        check(heads, head_size, 37);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn every_width_of_norm_matches_the_reference() {
    for heads in [3, 5, 9] {
        check(heads, 128, 5);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_longest_row_matches_the_reference() {
    let (head_size, longest_row) = (16, mmt_ops::MAX_ROW);
    // In bf16, these are the very inputs of `mmt-worker check`.
    for (seed, heads, precision) in [(1, 2, Precision::Bf16), (16, 1, Precision::F32)] {
        compare(Comparison { seed, heads, head_size, longest_row, precision });
    }
}

/// The inputs of a rank's own check follow from its model's shape. If they were unlucky, every
/// sound GPU would be refused for that model.
#[test]
#[ignore = "needs a C++ compiler"]
fn the_usual_shapes_pass_the_check_before_training() {
    for (heads, head_size) in [(4, 16), (8, 64)] {
        let precision = Precision::Bf16;
        compare(Comparison { seed: 1, heads, head_size, longest_row: 40, precision });
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_gpu_that_fails_the_comparison_never_trains() {
    let open = |broken| {
        gpu::open(
            &Layout::new(32, 16),
            Rc::new(Emulator::default().skipping(broken)),
            settings(Precision::Bf16),
        )
    };
    assert!(open("none").is_ok());
    for broken in [
        "relu_backward_bf16",
        "column_sums_bf16",
        "scatter_bf16",
        "scatter_rest",
        "batched product",
        "narrow",
        "adam",
    ] {
        let error = open(broken).err().unwrap_or_else(|| panic!("{broken} was not missed"));
        assert!(error.is_permanent() && error.to_string().contains("`kernels: candle`"), "{error}");
    }
}

#[test]
fn a_shape_without_kernels_is_refused() {
    let mut ragged = Layout::new(64, 16);
    ragged.add("feed_forward", 64, 100);
    for layout in [Layout::new(96, 24), Layout::new(4096, 64), ragged] {
        let opened = gpu::open(&layout, Rc::new(Emulator::default()), settings(Precision::F32));
        assert!(matches!(opened.err(), Some(Error::Unsupported(_))));
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn an_adapter_of_any_rank_passes_the_comparison() {
    for (rank, precision) in [(1, Precision::Bf16), (4, Precision::Bf16), (13, Precision::F32)] {
        let mut layout = Layout::new(16, 16);
        let weight = layout.add("output", 16, 16);
        layout.adapt("output", weight, rank, 1.0);
        gpu::open(&layout, Rc::new(Emulator::default()), settings(precision)).unwrap();
    }
}

/// NLLB's vocabulary has so many tokens.
#[test]
#[ignore = "needs a C++ compiler"]
fn a_quarter_of_a_million_tokens_match_the_reference() {
    const TOKENS: u32 = 256_206;
    let mut layout = Layout::new(8, 16);
    let table = layout.add("table", TOKENS as usize, 8);
    let mut weights = vec![0.0; layout.size()];
    for (weight, index) in weights[table.range()].iter_mut().zip(0..) {
        *weight = (f64::from(index).powi(2) * 0.618).sin() as f32;
    }
    let (mut learning, ids) = (Tape::without_dropout(), vec![7, 70_000, TOKENS - 1]);
    let tokens = Lookup { table, ids: ids.clone() };
    let embedding = Embedding { tokens, scale: 2.0, positions: vec![0, 1, 2], extras: Vec::new() };
    let (states, output) =
        (learning.embed(embedding, 0.0), Projection { weight: table, bias: None });
    let mut decoding = learning.clone();
    decoding.top_k_asking(states, output, 2, &[], &vec![ids.clone(); 3]);
    let term = Term { share: 1.0, weight: 1.0, meter: Meter(0) };
    learning.cross_entropy(states, output, ids, 0.1, term);

    let on_cpu = |kernels| mmt_ops::open_cpu(&layout, kernels, Box::<Alone>::default());
    let emulated =
        gpu::open_untried(&layout, Rc::new(Emulator::default()), settings(Precision::F32));
    let [expected, found @ ..] =
        [on_cpu(Kernels::Candle), on_cpu(Kernels::Fused), emulated].map(|engine| {
            let mut engine = engine.unwrap();
            engine.load(Part::Weights, &weights).unwrap();
            let (gradient, _) = engine.gradient(std::slice::from_ref(&learning)).unwrap();
            let Inference { candidates, asked, .. } = engine.infer(&decoding).unwrap();
            (
                candidates.iter().map(|best| best.token).collect::<Vec<_>>(),
                [gradient, asked].concat(),
            )
        });
    for (tokens, numbers) in found {
        assert_eq!((tokens, numbers.len()), (expected.0.clone(), expected.1.len()));
        for (found, expected) in numbers.iter().zip(&expected.1) {
            assert!(
                (found - expected).abs() < 1e-3 * expected.abs().max(1.0),
                "{found} is not {expected}"
            );
        }
    }
}

/// One step's tape: a lookup and a loss over `rows` tokens, or no tape at all for none.
fn shard(table: Param, output: Param, rows: u32, seed: u64) -> Vec<Tape> {
    let mut tape = Tape::with_dropout(seed);
    if rows == 0 {
        return Vec::new();
    }
    let ids: Vec<u32> = (0..rows).map(|row| (row + seed as u32) % 10).collect();
    let tokens = Lookup { table, ids: ids.clone() };
    let states = tape.embed(
        Embedding { tokens, scale: 4.0, positions: (0..rows).collect(), extras: Vec::new() },
        0.1,
    );
    let term = Term { share: 0.01, weight: 1.0, meter: Meter(0) };
    tape.cross_entropy(states, Projection { weight: output, bias: None }, ids, 0.1, term);
    vec![tape]
}

/// Takes a step for each of `rows`, and gives the weights and the counts after each step.
fn train(emulator: Emulator, reduces: bool, rows: &[u32]) -> (Vec<f32>, Vec<Counts>) {
    let mut layout = Layout::new(16, 16);
    let (table, output) = (layout.add("table", 10, 16), layout.add("output", 10, 16));
    let emulator = Rc::new(emulator);
    let mut engine = gpu::open_untried(
        &layout,
        emulator.clone(),
        Settings { reduces, ..settings(Precision::Bf16) },
    )
    .unwrap();
    let mut counts = Vec::new();
    for (&rows, steps) in rows.iter().zip(1..) {
        let ranges = vec![ParamGroup { range: table.range().start..output.range().end, steps }];
        let update =
            Update { rate: 0.01, betas: [0.9, 0.98], epsilon: 1e-9, clip: Some(0.1), ranges };
        engine.step(&[shard(table, output, rows, steps)], &update).unwrap();
        counts.push(emulator.counts());
    }
    (engine.save(Part::Weights).unwrap(), counts)
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_warm_step_replays_and_neither_allocates_nor_waits_for_the_device() {
    let (_, counts) = train(Emulator::default(), false, &[100, 90, 128, 65, 111]);
    // From the second step on, the program is cut where it first needs the output's new weights.
    let allocations = counts[0].allocations;
    assert_eq!(counts[4], Counts { allocations, downloads: 0, saved_floats: 0, replays: 2 * 3 });
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_shape_that_first_comes_in_a_trace_is_timed_outside_of_it() {
    let (mut layout, tracer) = (Layout::new(16, 16), Tracer::recording());
    let (table, output) = (layout.add("table", 10, 16), layout.add("output", 10, 16));
    let emulator = Rc::new(Emulator::default().with_algorithms());
    let mut engine =
        gpu::open_untried(&layout, emulator.clone(), settings(Precision::Bf16)).unwrap();
    engine.trace(tracer.clone()).unwrap();
    engine.gradient(&shard(table, output, 5, 1)).unwrap();
    engine.trace(Tracer::default()).unwrap();
    assert!(emulator.take_launches().contains_key("probe_bf16"));
    let names: Vec<_> = tracer.take().into_iter().map(|span| span.name).collect();
    let has = |name: &str| names.iter().any(|it| it == name);
    assert!(has("ForwardProduct") && !has("probe_bf16"), "{names:?}");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_rank_with_no_samples_keeps_step() {
    let rows = [[5, 70, 5], [0; 3]];
    let ranks: Vec<_> = (group(2).into_iter().zip(rows))
        .map(|(member, rows)| {
            thread::spawn(move || train(Emulator::in_group(member), true, &rows).0)
        })
        .collect();
    let (alone, _) = train(Emulator::default(), false, &rows[0]);
    assert!(alone.iter().any(|&weight| weight != 0.0));
    for rank in ranks {
        assert_eq!(rank.join().unwrap(), alone);
    }
}
