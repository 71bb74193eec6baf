//! The CUDA kernels and the GPU engine against the reference, on the host.

use std::rc::Rc;
use std::thread;

use mmt_emulator::{Counts, Emulator, group};
use mmt_ops::compare::Comparison;
use mmt_ops::gpu::{
    self, Address, Allocation, Driver, Graph, Launch, MatrixProduct, Settings, StreamId,
};
use mmt_ops::{
    Alone, Embedding, Error, Inference, Kernels, Layout, Lookup, Meter, Param, ParamGroup, Part,
    Precision, Projection, Result, Tape, Term, Update,
};

fn settings(precision: Precision) -> Settings {
    Settings { precision, graphs: true, reduces: false }
}

fn check(heads: usize, head_size: usize, longest_row: usize) {
    for precision in [Precision::F32, Precision::Bf16] {
        let comparison = Comparison {
            seed: (heads * head_size) as u64,
            heads,
            head_size,
            longest_row,
            precision,
        };
        let emulator = Rc::new(Emulator::default());
        let differences = comparison
            .run(|layout| gpu::open_untried(layout, emulator.clone(), settings(precision)))
            .unwrap();
        let failed: Vec<_> = differences.iter().filter(|difference| !difference.passes()).collect();
        assert!(failed.is_empty(), "{comparison:?}: {failed:#?}");
        assert!(emulator.counts().replays > 0, "the comparison replays a graph");
    }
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
    check(1, 16, mmt_ops::MAX_ROW);
}

/// A GPU on which one kernel does nothing.
struct Faulty(Emulator, &'static str);

impl Driver for Faulty {
    fn launch(&self, stream: StreamId, launch: &Launch) -> Result<()> {
        if launch.kernel == self.1 { Ok(()) } else { self.0.launch(stream, launch) }
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        self.0.allocate(bytes)
    }

    fn upload(&self, bytes: &[u8], to: Address) -> Result<()> {
        self.0.upload(bytes, to)
    }

    fn download(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        self.0.download(from, bytes)
    }

    fn post(&self, from: Address, bytes: usize) -> Result<()> {
        self.0.post(from, bytes)
    }

    fn collect(&self, bytes: &mut [u8]) -> Result<()> {
        self.0.collect(bytes)
    }

    fn multiply(&self, stream: StreamId, product: &MatrixProduct) -> Result<()> {
        self.0.multiply(stream, product)
    }

    fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        self.0.all_reduce(floats, count)
    }

    fn wait(&self, stream: StreamId, other: StreamId) -> Result<()> {
        self.0.wait(stream, other)
    }

    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Box<dyn Graph>> {
        self.0.capture(work)
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_gpu_that_fails_the_comparison_never_trains() {
    let open = |broken| {
        gpu::open(
            &Layout::new(32, 16),
            Rc::new(Faulty(Emulator::default(), broken)),
            settings(Precision::Bf16),
        )
    };
    assert!(open("none").is_ok());
    for broken in
        ["relu_backward_bf16", "column_sums_bf16", "embed_backward_bf16", "narrow", "adam"]
    {
        let error = open(broken).err().unwrap_or_else(|| panic!("{broken} was not missed"));
        assert!(error.is_permanent() && error.to_string().contains("`kernels: candle`"), "{error}");
    }
}

#[test]
fn a_shape_without_kernels_is_refused() {
    let mut ragged = Layout::new(64, 16);
    let weight = ragged.add("output", 64, 64);
    let mut narrow_adapter = ragged.clone();
    narrow_adapter.adapt("output", weight, 4, 1.0);
    ragged.add("feed_forward", 64, 100);
    for layout in [Layout::new(96, 24), Layout::new(4096, 64), ragged, narrow_adapter] {
        let opened = gpu::open(&layout, Rc::new(Emulator::default()), settings(Precision::F32));
        assert!(matches!(opened.err(), Some(Error::Unsupported(_))));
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
    assert_eq!(counts[4], Counts { allocations: counts[0].allocations, downloads: 0, replays: 4 });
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
