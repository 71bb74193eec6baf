//! What a rank does for `mmtctl doctor`.

use std::time::{Duration, Instant};

use mmt_ops::{Embedding, Layout, Lookup, Meter, ParamGroup, Part, Projection, Tape, Term, Update};
use mmt_spec::{Check, Outcome, ProbeOutcome, ProbeTask};
use mmt_train::{OpenEngine, Rank, Result};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{host, kernels, storage};

/// The sizes of the probes, which keep a device busy for some milliseconds at a time.
struct Sizes {
    tokens: usize,
    width: usize,
    steps: usize,
    /// The gradients of an all-reduce.
    floats: usize,
}

const ON_GPU: Sizes = Sizes { tokens: 16_384, width: 1024, steps: 100, floats: 32 << 20 };
const ON_CPU: Sizes = Sizes { tokens: 512, width: 256, steps: 9, floats: 1 << 20 };
const LAYERS: usize = 8;
const ROUNDS: usize = 5;

/// `gpu` is the rank's CUDA ordinal.
pub fn probe(task: &ProbeTask, gpu: Option<usize>, rank: Rank) -> Result<Outcome> {
    let sizes = if gpu.is_some() { ON_GPU } else { ON_CPU };
    let (checks, speed) = match task {
        ProbeTask::Node { artifacts, folder } => {
            let mut checks = Vec::new();
            if gpu.is_some() {
                checks.push(host::shared_memory().matters(false));
                if let Some(rdma) = host::rdma() {
                    checks.extend([rdma, host::locked_memory().matters(false)]);
                }
            }
            let speed = storage::bytes_per_second(artifacts, folder, rank.output);
            if let Err(error) = &speed {
                checks.push(Check::new("storage", Err(format!("{error:#}")), storage::REMEDY));
            }
            (checks, speed.ok())
        }
        ProbeTask::Device => {
            let checks = vec![kernels::briefly(gpu)];
            // An engine whose kernels are wrong may refuse to open.
            let is_sound = !checks.iter().any(Check::has_failed);
            (checks, is_sound.then(|| flops(rank.open, &sizes)).transpose()?)
        }
        ProbeTask::AllReduce { .. } => {
            let times = mmt_train::time_all_reduce(rank.open, rank.id, sizes.floats, ROUNDS)?;
            (Vec::new(), Some((sizes.floats * size_of::<f32>()) as f64 / median_seconds(times)))
        }
    };
    Ok(Outcome { probe: Some(ProbeOutcome { checks, speed }), ..Outcome::default() })
}

/// Times training steps of a stack of square matrices.
fn flops(open: OpenEngine, &Sizes { tokens, width, steps, .. }: &Sizes) -> Result<f64> {
    let mut layout = Layout::new(width, 64);
    let table = layout.add("words", width, width);
    let weights =
        Vec::from_iter((0..LAYERS).map(|at| layout.add(format!("layer{at}"), width, width)));
    let range = table.range().start..weights[LAYERS - 1].range().end;

    let mut tape = Tape::without_dropout();
    let ids = Vec::from_iter((0..tokens).map(|token| (token % width) as u32));
    let lookup = Lookup { table, ids: ids.clone() };
    let embedding =
        Embedding { tokens: lookup, scale: 1.0, positions: vec![0; tokens], extras: Vec::new() };
    let mut states = tape.embed(embedding, 0.0);
    for &weight in &weights {
        states = tape.linear(states, Projection { weight, bias: None });
    }
    let term = Term { share: 1.0 / tokens as f32, weight: 1.0, meter: Meter(0) };
    tape.cross_entropy(states, Projection { weight: table, bias: None }, ids, 0.0, term);

    // Zeros would draw too little power to show a GPU that throttles.
    let (mut values, mut random) = (vec![0.0; layout.size()], StdRng::seed_from_u64(0));
    values[range.clone()].fill_with(|| random.random_range(-1.0f32..1.0) / (width as f32).sqrt());
    let mut engine = open(&layout)?;
    engine.load(Part::Weights, &values)?;
    let ranges = vec![ParamGroup { range, steps: 1 }];
    let update = Update { rate: 0.0, betas: [0.9, 0.98], epsilon: 1e-8, clip: None, ranges };
    let shards = [vec![tape]];
    let step = |_| -> Result<Duration> {
        let started = Instant::now();
        engine.step(&shards, &update)?;
        engine.flush()?;
        Ok(started.elapsed())
    };
    let times = (0..steps).map(step).collect::<Result<_>>()?;
    // Each weight takes a multiplication and an addition forward, and two of each backward.
    Ok((6 * tokens * width * width * (LAYERS + 1)) as f64 / median_seconds(times))
}

fn median_seconds(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}
