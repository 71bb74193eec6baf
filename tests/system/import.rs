//! A Marian model, from its Hugging Face folder to a fine-tuned chat translator.

use std::{env, fs};

use serde_json::Value;

use crate::harness::{Workdir, assert_has, ended};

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
    let workdir = Workdir::new();
    let mut build = workdir.command(&env::var("MMT_TEST_PYTHON").unwrap(), "");
    build.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracles/marian.py"));
    let built = build.args([".", "safetensors"]).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    assert_has(&workdir.ok("import safetensors opus"), "opus: en to de, ");
    assert_has(&workdir.fails(2, "import safetensors opus"), "opus: already exists");
    let renamed = workdir.json("import safetensors renamed --target deu");
    assert_eq!(renamed["languages"], serde_json::json!({"source": "en", "target": "deu"}));

    let expected: Value = serde_json::from_str(&workdir.read("safetensors/expected.json")).unwrap();
    let lines = |key: &str| -> String {
        let pairs = expected["pairs"].as_array().unwrap().iter();
        pairs.map(|pair| pair[key].as_str().unwrap().to_owned() + "\n").collect()
    };
    workdir.write("input", lines("source"));
    let greedy = "translate --model opus --device cpu --beam 1 --no-protect input";
    assert_eq!(workdir.ok(greedy), lines("greedy"));

    workdir.write("job.yaml", FINE_TUNING);
    for encoder in ["flat", "multi-encoder"] {
        let set = format!("--set stages.finetune.context.encoder={encoder}");
        workdir.ok(&format!("submit job.yaml --local {set} --output {encoder}"));
        let loss =
            |line: &str| serde_json::from_str::<Value>(line).unwrap()["loss"].as_f64().unwrap();
        let losses: Vec<_> =
            workdir.read(&format!("{encoder}/metrics.jsonl")).lines().map(loss).collect();
        assert!(losses[29] < 0.8 * losses[0], "{losses:?}");
        let again =
            format!("translate --model {encoder}/model --beam 2 --job job.yaml --data test");
        assert_eq!(workdir.ok(&again), workdir.read(&format!("{encoder}/translations/test.txt")));
    }
}

#[test]
fn a_job_refuses_damaged_weights_of_the_first_release_beside_their_report() {
    let workdir = Workdir::new();
    fs::create_dir_all(workdir.path("earlier/model")).unwrap();
    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");
    for file in mmt_spec::MODEL_FILES {
        let bytes = fs::read(format!("{released}/trained/{file}")).unwrap();
        workdir.write(&format!("earlier/model/{file}"), bytes);
    }
    let hash = "ee9716542e88aab0776c3244a832bea0a9d7f50decca336c03395ede17190cea";
    let report = serde_json::json!({"stages": [{"weights_sha256": hash}]});
    workdir.write("earlier/report.json", report.to_string());
    workdir.write("input", "Hello.\n");
    workdir.ok("translate --model earlier/model --device cpu input");

    let mut bytes = fs::read(workdir.path("earlier/model/model.safetensors")).unwrap();
    *bytes.iter_mut().nth_back(3).unwrap() ^= 1;
    workdir.write("earlier/model/model.safetensors", bytes);
    workdir.write("job.yaml", FINE_TUNING.replace("init: opus", "init: earlier/model"));
    let error = workdir.fails(2, "submit job.yaml --local");
    assert_has(&error, "earlier/model/model.safetensors: damaged: its SHA-256 is");
}

#[test]
fn a_folder_without_a_marian_model_is_bad_input() {
    let workdir = Workdir::new();
    let (out, error) = ended(workdir.mmtctl("import . out").output().unwrap(), 2);
    assert_has(&error, "config.json: No such file");
    assert!(out.is_empty() && !workdir.path("out").exists());
}
