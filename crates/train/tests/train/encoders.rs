//! Stages with the encoders that read their history through gates.

use std::rc::Rc;

use mmt_emulator::Emulator;
use mmt_model::{Model, Search};
use mmt_ops::gpu::{Settings, open_untried};
use mmt_ops::{Alone, Engine, Kernels, Part, Precision, open_cpu};
use mmt_spec::{ContextTurn, Row, files};

use crate::emulated::gpus;
use crate::fixture::{Job, Start};

/// The chats of `tiny.yaml` alone, for each encoder. Between them they have both norms.
fn jobs(set: &[&str]) -> impl Iterator<Item = Job> {
    [("gate", "post"), ("dia", "post"), ("multi-encoder", "pre")].into_iter().map(
        move |(encoder, norm)| {
            let chosen = [
                &format!("stages.finetune.context.encoder={encoder}"),
                &format!("model.norm={norm}"),
                "stages.finetune.losses={ud: null, sd: null, ud_mono: null, sd_mono: null}",
                "stages.finetune.steps=4",
            ];
            Job::tiny(&[&chosen, set].concat())
        },
    )
}

#[test]
fn ranks_and_threads_change_no_bit_of_a_gated_model() {
    for job in jobs(&["stages.finetune.batch.shards=4"]) {
        let run = |ranks, threads| {
            job.run_on_cpus("finetune", ranks, Start { threads, ..Start::default() })
        };
        let alone = run(1, 1);
        for (ranks, threads) in [(1, 2), (3, 2), (4, 1)] {
            run(ranks, threads).assert_same_as(&alone);
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_gated_model_trains_and_searches_on_gpus_as_on_the_cpu() {
    for job in jobs(&["model.activation=swish"]) {
        let expected = job.run_on_cpus("finetune", 1, Start::default());
        let found = job.run("finetune", gpus(2, Precision::F32, true), Start::default()).steps();
        assert_eq!(found.len(), 4);
        for (found, expected) in found.iter().zip(expected.steps()) {
            assert!((found.loss / expected.loss - 1.0).abs() < 1e-3, "{found:?} and {expected:?}");
        }

        let (model, weights) = Model::load(&expected.output.path().join(files::MODEL_DIR)).unwrap();
        let context = vec![ContextTurn::new(&[9, 10, 11], true)];
        let rows = [Vec::new(), context].map(|context| Row::new(context, &[12]));
        let search = |engine: mmt_ops::Result<Box<dyn Engine>>| {
            let mut engine = engine.unwrap();
            engine.load(Part::Weights, &weights).unwrap();
            model.translate(&mut *engine, &rows, Search { beam: 2, length_penalty: 0.6 }).unwrap()
        };
        let on_cpu = search(open_cpu(model.layout(), Kernels::Fused, Box::<Alone>::default()));
        for (precision, tolerance) in [(Precision::F32, 1e-4), (Precision::Bf16, 2e-2)] {
            let settings = Settings { precision, graphs: true, reduces: false };
            let on_gpu =
                search(open_untried(model.layout(), Rc::new(Emulator::default()), settings));
            for (found, expected) in on_gpu.iter().zip(&on_cpu) {
                let error = (found.log_probability / expected.log_probability - 1.0).abs();
                assert!(error < tolerance, "{precision:?}: {found:?} and {expected:?}");
            }
        }
    }
}
