//! Any number of GPUs gives the same bits, though each updates only its own part.

use std::rc::Rc;
use std::thread;
use std::time::Duration;

use mmt_emulator::{Emulator, group_on_nodes};
use mmt_ops::gpu::{self, Settings};
use mmt_ops::{
    Checksum, Embedding, Engine, Layout, Lookup, Meter, Param, ParamGroup, Part, Precision,
    Projection, Reading, Report, Tape, Term, Update, share,
};

const PARTS: [Part; 3] = [Part::Weights, Part::FirstMoments, Part::SecondMoments];
const SHARDS: usize = 11;

/// Its buckets have from one to ten chunks, and one of them has a frozen matrix in its middle.
struct Model {
    layout: Layout,
    table: Param,
    layers: [Projection; 4],
    output: Projection,
}

impl Model {
    fn new() -> Self {
        let mut layout = Layout::new(16, 16);
        let table = layout.add("table", 600, 16);
        let mut projection = |[rows, columns]: [usize; 2]| Projection {
            weight: layout.add("weight", rows, columns),
            bias: Some(layout.add("bias", 1, rows)),
        };
        let layers = [[256, 16], [16, 256], [16, 16], [16, 16]].map(&mut projection);
        let output = projection([160, 16]);
        layout.freeze(layers[3].weight);
        Self { layout, table, layers, output }
    }

    /// The last shard is empty, as at the end of an epoch.
    fn shard(&self, step: u64, shard: usize) -> Vec<Tape> {
        let seed = 100 * step as u32 + shard as u32;
        let mut tape = Tape::with_dropout(seed.into());
        // All shards use the same few rows, which lie all over the table.
        let ids: Vec<u32> = (0..24).map(|row| (row * row + seed) % 24 * 25).collect();
        let targets = ids.iter().map(|id| (id + seed) % 160).collect();
        let (tokens, positions) = (Lookup { table: self.table, ids }, (0..24).collect());
        let mut states =
            tape.embed(Embedding { tokens, scale: 4.0, positions, extras: Vec::new() }, 0.1);
        for layer in self.layers {
            states = tape.linear(states, layer);
        }
        let term = Term { share: 0.013, weight: 1.0, meter: Meter(0) };
        tape.cross_entropy(states, self.output, targets, 0.1, term);
        if shard + 1 == SHARDS { Vec::new() } else { vec![tape] }
    }

    fn open(&self, emulator: Rc<Emulator>, precision: Precision) -> Box<dyn Engine> {
        let settings = Settings { precision, graphs: true, reduces: true };
        let mut engine = gpu::open_untried(&self.layout, emulator, settings).unwrap();
        let mut weights = vec![0.0; self.layout.size()];
        for index in self.layout.params().flat_map(|(_, param)| param.range()) {
            weights[index] = 0.2 * ((index * index) as f64 * 0.618).sin() as f32;
        }
        engine.load(Part::Weights, &weights).unwrap();
        engine
    }

    /// The parameters are of two ages, whose border lies within a bucket.
    fn update(&self, steps: u64) -> Update {
        let border = self.layers[1].bias.unwrap().range().start;
        let ranges = vec![
            ParamGroup { range: self.table.range().start..border, steps: steps + 5 },
            ParamGroup { range: border..self.layout.size(), steps },
        ];
        Update { rate: 0.01, betas: [0.9, 0.98], epsilon: 1e-9, clip: Some(0.01), ranges }
    }
}

fn bits(values: Vec<f32>) -> Vec<u32> {
    values.into_iter().map(f32::to_bits).collect()
}

/// Runs `work` on each rank of so many on each node. Every emulator has a schedule of its own.
fn on_ranks<T: Send>(
    nodes: &[usize],
    is_watched: bool,
    work: impl Fn(Rc<Emulator>, usize, usize) -> T + Sync,
) -> Vec<T> {
    let (work, ranks) = (&work, nodes.iter().sum::<usize>());
    thread::scope(|scope| {
        let start = |(rank, member)| {
            scope.spawn(move || {
                let emulator = Emulator::scheduled((10 * ranks + rank) as u64).joining(member);
                work(Rc::new(if is_watched { emulator.watched() } else { emulator }), rank, ranks)
            })
        };
        let threads: Vec<_> = group_on_nodes(nodes).into_iter().enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[derive(PartialEq)]
struct Outcome {
    reports: Vec<Report>,
    /// The state after the second step, which was saved beside the third.
    saved: Vec<Vec<u32>>,
    weights: Vec<u32>,
}

/// Takes three steps, and gives rank 0's outcome and the longest that any rank waited.
fn train(nodes: &[usize], precision: Precision, is_watched: bool) -> (Outcome, Duration) {
    let model = Model::new();
    let mut ranks = on_ranks(nodes, is_watched, |emulator, rank, ranks| {
        let mut engine = model.open(emulator.clone(), precision);
        let (mut reports, mut savings) = (Vec::new(), Vec::new());
        for step in 1..=3 {
            if step == 2 && rank + 1 == ranks {
                engine.vote(Reading { loss: 1.0, detail: 0.0 }).unwrap();
            }
            if step == 3 {
                let downloads = emulator.counts().downloads;
                savings.extend(PARTS.map(|part| engine.start_saving(part, rank == 0).unwrap()));
                assert_eq!(emulator.counts().downloads, downloads, "saving does not stop the host");
            }
            let own = share(SHARDS, rank, ranks).map(|shard| model.shard(step, shard));
            reports.extend(engine.step(&own.collect::<Vec<_>>(), &model.update(step)).unwrap());
        }
        reports.extend(engine.flush().unwrap());
        let copied = emulator.counts().saved_floats;
        assert!(copied <= if rank == 0 { 3 * model.layout.size() } else { 0 }, "{copied}");
        let saved = savings.into_iter().flatten().map(|saving| bits(saving().unwrap())).collect();
        let weights = engine.save(Part::Weights).unwrap();
        assert_eq!(engine.checksum(Part::Weights).unwrap(), Checksum::of(&weights));
        (Outcome { reports, saved, weights: bits(weights) }, engine.waited())
    });
    let waited = ranks.iter().map(|&(_, waited)| waited).max().unwrap();
    let (first, _) = ranks.remove(0);
    for (other, _) in ranks {
        assert!(other.reports == first.reports && other.weights == first.weights);
        assert!(other.saved.is_empty());
    }
    (first, waited)
}

#[test]
#[ignore = "needs a C++ compiler"]
fn any_number_of_ranks_on_any_nodes_gives_the_same_bits() {
    let clusters: [(Precision, &[&[usize]]); 2] =
        [(Precision::Bf16, &[&[2], &[3], &[8], &[4, 4], &[2, 1, 2]]), (Precision::F32, &[&[3]])];
    for (precision, clusters) in clusters {
        let (alone, waited) = train(&[1], precision, false);
        assert!(alone.reports.iter().all(|report| report.gradient_norm > 0.01), "it clips");
        let votes = alone.reports.iter().map(|report| report.readings[Meter::VOTES].loss);
        assert!(votes.eq([0.0, 1.0, 0.0]) && alone.saved[0] != alone.weights && waited.is_zero());
        for nodes in clusters {
            let (found, waited) = train(nodes, precision, false);
            assert!(found == alone, "{precision:?} on {nodes:?}");
            assert!(*nodes != [8] || !waited.is_zero(), "some schedule leaves the network behind");
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn neither_the_sums_nor_the_update_nor_a_saving_has_a_race() {
    train(&[2, 1], Precision::Bf16, true);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn shards_are_added_in_the_tree_of_the_cpu() {
    let model = Model::new();
    let mut engine = model.open(Rc::default(), Precision::F32);
    let shards: Vec<_> = (0..7).map(|shard| model.shard(1, shard)).collect();
    let each: Vec<_> = shards.iter().map(|shard| engine.gradient(shard).unwrap().0).collect();
    // Without memory or clipping, the first moment is the gradient.
    engine.step(&shards, &Update { betas: [0.0, 0.5], clip: None, ..model.update(1) }).unwrap();
    let found = engine.save(Part::FirstMoments).unwrap();
    let mut differs_from_a_running_sum = false;
    for index in model.table.range().start..found.len() {
        let [a, b, c, d, e, f, g] = std::array::from_fn(|shard| each[shard][index]);
        assert_eq!(found[index], ((a + b) + (c + d)) + ((e + f) + g), "at {index}");
        differs_from_a_running_sum |= found[index] != a + b + c + d + e + f + g;
    }
    assert!(differs_from_a_running_sum);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_gradient_that_is_not_finite_in_one_share_stops_the_update_of_all() {
    let model = Model::new();
    on_ranks(&[3], false, |emulator, rank, _| {
        let mut engine = model.open(emulator, Precision::F32);
        let before = engine.checksum(Part::Weights).unwrap();
        for step in 1..=2 {
            let mut shard = model.shard(step, rank);
            if (rank, step) == (1, 1) {
                let mut tape = Tape::without_dropout();
                let tokens = Lookup { table: model.table, ids: vec![599] };
                let embedding =
                    Embedding { tokens, scale: 1.0, positions: vec![0], extras: vec![] };
                let (states, frozen) = (tape.embed(embedding, 0.0), model.layers[3].weight);
                let term = Term { share: 1.0, weight: f32::INFINITY, meter: Meter(1) };
                tape.cross_entropy(
                    states,
                    Projection { weight: frozen, bias: None },
                    vec![0],
                    0.0,
                    term,
                );
                shard.push(tape);
            }
            engine.step(&[shard], &model.update(step)).unwrap();
        }
        let reports = engine.flush().unwrap();
        assert!(!reports[0].gradient_norm.is_finite() && reports[1].gradient_norm.is_finite());
        assert_eq!(engine.checksum(Part::Weights).unwrap(), before);

        engine.load(Part::Weights, &vec![f32::INFINITY; model.layout.size()]).unwrap();
        assert!(before.is_finite && !engine.checksum(Part::Weights).unwrap().is_finite);
    });
}
