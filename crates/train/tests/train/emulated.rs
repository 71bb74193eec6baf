//! A whole stage on the CUDA back end, with the emulator in place of the GPUs.

use std::rc::Rc;

use mmt_emulator::{Emulator, Member, group};
use mmt_ops::Precision;
use mmt_ops::gpu::{self, Settings};
use mmt_train::OpenEngine;

use crate::fixture::{Job, Start};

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
    let job = Job::tiny(&[]);
    let run = |graphs| job.run("finetune", gpus(2, Precision::Bf16, graphs), Start::default());
    run(true).assert_same_as(&run(false));
}
