//! A Marian model, from its Hugging Face folder to a fine-tuned chat translator.

use std::env;

use serde_json::Value;

use crate::harness::{Desk, assert_has, ended};

const FINE_TUNING: &str = "
name: marian
languages: {source: en, target: de}
init: opus
data:
  chat: [{format: synthetic, dialogues: 30, seed: 1}]
  test: [{format: synthetic, dialogues: 2, seed: 2}]
optimizer: {learning_rate: 0.01, warmup: 5}
stages:
  - name: finetune
    steps: 30
    batch: {tokens: 256, shards: 2}
    context: {encoder: flat, turns: 2}
    losses:
      nct: {task: translate, data: chat}
evaluate: {data: [test], beam: 2}
";

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and sentencepiece"]
fn an_imported_model_translates_as_in_transformers_and_fine_tunes_with_context() {
    let desk = Desk::new();
    let mut build = desk.command(&env::var("MMT_TEST_PYTHON").unwrap(), "");
    build.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracles/marian.py"));
    let built = build.args([".", "safetensors"]).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    assert_has(&desk.ok("import safetensors opus"), "opus: en to de, ");
    assert_has(&desk.fails(2, "import safetensors opus"), "opus: already exists");
    let renamed = desk.json("import safetensors renamed --target deu");
    assert_eq!(renamed["languages"], serde_json::json!({"source": "en", "target": "deu"}));

    let expected: Value = serde_json::from_str(&desk.read("safetensors/expected.json")).unwrap();
    let lines = |key: &str| -> String {
        let pairs = expected["pairs"].as_array().unwrap().iter();
        pairs.map(|pair| pair[key].as_str().unwrap().to_owned() + "\n").collect()
    };
    desk.write("input", lines("source"));
    assert_eq!(desk.ok("translate --model opus --device cpu --beam 1 input"), lines("greedy"));

    desk.write("job.yaml", FINE_TUNING);
    for encoder in ["flat", "multi-encoder"] {
        let set = format!("--set stages.finetune.context.encoder={encoder}");
        desk.ok(&format!("submit job.yaml --local {set} --output {encoder}"));
        let loss =
            |line: &str| serde_json::from_str::<Value>(line).unwrap()["loss"].as_f64().unwrap();
        let losses: Vec<_> =
            desk.read(&format!("{encoder}/metrics.jsonl")).lines().map(loss).collect();
        assert!(losses[29] < 0.8 * losses[0], "{losses:?}");
        let again =
            format!("translate --model {encoder}/model --beam 2 --job job.yaml --data test");
        assert_eq!(desk.ok(&again), desk.read(&format!("{encoder}/translations/test.txt")));
    }
}

#[test]
fn a_folder_without_a_marian_model_is_bad_input() {
    let desk = Desk::new();
    let (out, error) = ended(desk.mmtctl("import . out").output().unwrap(), 2);
    assert_has(&error, "config.json: No such file");
    assert!(out.is_empty() && !desk.path("out").exists());
}
