//! A whole stage on the CUDA back end, with the emulator in place of the GPUs.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mmt_emulator::{Emulator, Member, group, group_on_nodes};
use mmt_ops::Precision;
use mmt_ops::gpu::{self, Settings};
use mmt_train::OpenEngine;

use crate::fixture::{Job, Start};
use crate::spy::watch_open;

pub fn gpus(ranks: usize, precision: Precision, graphs: bool) -> Vec<OpenEngine<'static>> {
    let open = |member: Member| -> OpenEngine {
        let settings = Settings { precision, graphs, reduces: true };
        Box::new(move |layout| gpu::open(layout, Rc::new(Emulator::in_group(member)), settings))
    };
    group(ranks).into_iter().map(open).collect()
}

#[test]
#[ignore = "needs a C++ compiler"]
fn stage_three_on_two_gpus_has_the_losses_of_the_cpu() {
    let job =
        Job::tiny(&["model.dropout=0.1", "model.attention_dropout=0.1", "model.relu_dropout=0.1"]);
    let expected = job.run_on_cpus("finetune", 1, Start::default()).steps();
    assert_eq!((expected.len(), expected[0].losses.len()), (20, 5));
    for (precision, tolerance) in [(Precision::F32, 1e-3), (Precision::Bf16, 2e-2)] {
        let found = job.run("finetune", gpus(2, precision, true), Start::default()).steps();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            for (name, loss) in &expected.losses {
                let error = (found.losses[name] / loss - 1.0).abs();
                assert!(
                    error < tolerance,
                    "{precision:?}: {name} is off by {error} at step {}",
                    found.step
                );
            }
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn graphs_change_nothing() {
    // A graph is replayed only when a batch's shape comes again, as it does with few examples.
    let job = Job::tiny(&["data.chat.0.dialogues=3", "data.extra.0.dialogues=3"]);
    let run = |graphs| {
        let replays = Arc::new(AtomicUsize::new(0));
        let open = |member: Member| -> OpenEngine {
            let settings = Settings { precision: Precision::Bf16, graphs, reduces: true };
            let replays = replays.clone();
            Box::new(move |layout| {
                let emulator = Rc::new(Emulator::in_group(member));
                let engine = gpu::open(layout, emulator.clone(), settings)?;
                // Opening tries the kernels out, which is no part of the stage.
                let before = emulator.counts().replays;
                let count =
                    move || _ = replays.fetch_max(emulator.counts().replays - before, Relaxed);
                Ok(watch_open(engine, count))
            })
        };
        let run = job.run("finetune", group(2).into_iter().map(open).collect(), Start::default());
        (run, replays.load(Relaxed))
    };
    let ((with_graphs, replays), (without, no_replays)) = (run(true), run(false));
    with_graphs.assert_same_as(&without);
    assert!(replays >= 10 && no_replays == 0, "{replays} and {no_replays} graphs were replayed");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_stage_ends_alike_on_any_gpus_and_resumes_on_any_others() {
    let job = Job::tiny(&[
        "model.layers=1",
        "checkpoint.every=2",
        "data.valid.0.dialogues=1",
        "stages.pretrain.steps=3",
        "stages.pretrain.batch={tokens: 48, shards: 8}",
        "stages.pretrain.validate={data: valid, every: 1, metric: perplexity, average: 2}",
    ]);
    let run = |nodes: &[usize], resume| {
        let open = |(rank, member): (usize, Member)| -> OpenEngine {
            let settings = Settings { precision: Precision::Bf16, graphs: true, reduces: true };
            let seed = (nodes[0] + rank) as u64;
            Box::new(move |layout| {
                let emulator = Rc::new(Emulator::scheduled(seed).joining(member));
                let engine = gpu::open_untried(layout, emulator.clone(), settings)?;
                // Step 2 has a validation and a checkpoint, which share one copy on one rank.
                let (most, mut before) = (if rank == 0 { 3 * layout.size() } else { 0 }, 0);
                Ok(watch_open(engine, move || {
                    let saved = emulator.counts().saved_floats;
                    assert!(saved - std::mem::replace(&mut before, saved) <= most);
                }))
            })
        };
        let engines = group_on_nodes(nodes).into_iter().enumerate().map(open).collect();
        job.run("pretrain", engines, Start { resume, ..Start::default() })
    };
    let (alone, eight) = (run(&[1], None), run(&[8], None));
    eight.assert_same_as(&alone);
    run(&[3], Some(eight.saved()[0].1)).assert_same_as(&alone);
    run(&[1, 1], Some(alone.saved()[0].1)).assert_same_as(&alone);
}

/// The launches follow from the number of layers, and not from the width.
#[test]
fn a_base_step_joins_its_weight_gradients_and_its_sums() {
    let job = Job::tiny(&["model.layers=6", "model.ffn=128", "stages.pretrain.batch.shards=1"]);
    let (sender, steps) = std::sync::mpsc::channel();
    let open: OpenEngine = Box::new(move |layout| {
        let emulator = Rc::new(Emulator::default().skipping(""));
        let settings = Settings { precision: Precision::Bf16, graphs: true, reduces: false };
        let engine = gpu::open_untried(layout, emulator.clone(), settings)?;
        Ok(watch_open(engine, move || sender.send(emulator.take_launches()).unwrap()))
    });
    job.run("pretrain", vec![open], Start::default());
    let mut launches = steps.try_iter().last().unwrap();
    println!("{launches:?}");
    launches.retain(|name, _| !["sum_share", "check_gradient", "adam"].contains(&&**name));
    assert_eq!((launches["batched product"], launches["column_sums_bf16"]), (66 / 3, 7));
    assert_eq!(launches.values().sum::<usize>(), 279);
}
