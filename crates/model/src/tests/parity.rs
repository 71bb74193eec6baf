//! Losses and gradients against the PyTorch models in `tests/oracles`, which skips no work.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use safetensors::SafeTensors;

use super::*;
use crate::peer;

/// Runs a Python module on a dump of the model and `steps`, and gives what it printed.
fn run_peer(module: &str, dir: &Path, arguments: &[&str]) -> Vec<u8> {
    let python =
        env::var_os("MMT_TEST_PYTHON").expect("MMT_TEST_PYTHON names a Python with PyTorch");
    let mut command = Command::new(python);
    command
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
        .env("PYTHONPATH", "tests:bench");
    let output = command.args(["-m", module]).arg(dir).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn check_parity(config: Config) {
    let model = Model::new(config);
    let (weights, text) = (noisy_weights(&model, 1), Text::new(&model));
    let (module, shard, meters) = if model.config().heads == Heads::default() {
        ("oracles.context_encoders", text.chats(), 1)
    } else {
        ("oracles.gradients", text.stage_three(model.config().context_turns()), 5)
    };
    let dir = tempfile::tempdir().unwrap();
    model.save(dir.path(), &weights).unwrap();
    peer::write_batches(dir.path(), &[vec![shard.clone()]]).unwrap();

    let printed = run_peer(module, dir.path(), &[]);
    let losses: BTreeMap<usize, f32> = serde_json::from_slice(&printed).unwrap();
    let bytes = fs::read(dir.path().join("gradients.safetensors")).unwrap();
    let gradients = SafeTensors::deserialize(&bytes).unwrap();
    assert_eq!((losses.len(), gradients.len()), (meters, model.layout().params().count()));

    for kernels in KERNELS {
        let tape = record(&model, &shard, Tape::without_dropout());
        let (flat, readings) = engine(&model, &weights, kernels).gradient(&[tape]).unwrap();
        for (&meter, &expected) in &losses {
            let found = readings[Meter(meter)].loss;
            let is_close = (found - expected).abs() < 1e-5 * expected;
            assert!(is_close, "{kernels:?}: loss {meter} is {found}, not {expected}");
        }
        for (name, param) in model.layout().params() {
            let expected = bytemuck::pod_collect_to_vec(gradients.tensor(name).unwrap().data());
            let error = largest_difference(&flat[param.range()], &expected) / largest(expected);
            assert!(error < 1e-4, "{kernels:?}: {name} is off by {error} of its largest entry");
        }
    }
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with PyTorch and safetensors"]
fn post_norm_matches_pytorch() {
    check_parity(config(Norm::Post));
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with PyTorch and safetensors"]
fn pre_norm_with_a_tied_output_and_the_other_heads_matches_pytorch() {
    let mut config = config(Norm::Pre);
    (config.architecture.shape.tie_output, config.architecture.shape.output_bias) = (true, false);
    config.architecture.shape.activation = mmt_spec::Activation::Gelu;
    config.heads = Heads { utterance: Some(Head::Product), speaker: Some(Head::Linear) };
    check_parity(config);
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with PyTorch and safetensors"]
fn one_layer_matches_pytorch() {
    let mut config = config(Norm::Pre);
    (config.architecture.shape.layers, config.architecture.shape.activation) =
        (1, mmt_spec::Activation::Swish);
    check_parity(config);
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with PyTorch and safetensors"]
fn a_model_without_context_matches_pytorch() {
    check_parity(Config { context: None, ..config(Norm::Post) });
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with PyTorch and safetensors"]
fn the_gated_encoders_match_their_formulas_in_pytorch() {
    configs_with_gates().for_each(check_parity);
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with PyTorch and safetensors"]
fn the_speed_peer_trains_on_every_dumped_token() {
    let model = Model::new(config(Norm::Post));
    let text = Text::new(&model);
    let shard = text.stage_three(3);
    let targets = shard.translations[0].samples.iter().map(|sample| sample.target.len() + 1);
    let target_tokens = 2 * targets.sum::<usize>();
    let dir = tempfile::tempdir().unwrap();
    model.save(dir.path(), &model.initial_weights(1)).unwrap();
    peer::write_batches(dir.path(), &vec![vec![shard; 2]; 6]).unwrap();

    let printed = run_peer("baselines.torch_step", dir.path(), &["--threads", "1"]);
    let result: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    assert_eq!(result["steps"], 6);
    assert_eq!(result["target_tokens_per_step"], target_tokens as f64);
    assert!(result["padding_share"].as_f64().unwrap() < 0.15, "{result}");
}
