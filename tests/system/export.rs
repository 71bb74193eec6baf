//! `mmtctl export`, from a job's output to translations in the other tools.

use std::os::unix::fs::symlink;
use std::{env, fs};

use serde_json::{Value, json};

use crate::harness::{Workdir, assert_has, ended};

const TOOLS: [&str; 2] = ["transformers", "ctranslate2"];

/// The chats have characters that the published vocabularies lack, so tokens are added and removed.
const FINE_TUNING: &str = "
name: desk
languages: {source: en, target: de}
both_directions: true
trim_vocabulary: true
data:
  chat: [{format: tsv, path: pairs.tsv, columns: [en, de]}]
optimizer: {learning_rate: 0.01, warmup: 100, clip: 1, schedule: linear}
resources: {device: cpu}
stages:
  - name: finetune
    steps: 600
    dropout: 0
    batch: {tokens: 512, shards: 1}
    losses:
      sent: {task: translate, data: chat}
";

const PAIRS: [[&str; 2]; 3] = [
    ["the bag arrives on Thursday", "die Tasche kommt am Donnerstag"],
    ["the lamp?", "die Lampe?"],
    ["Nice!", "Schön!"],
];

fn python(workdir: &Workdir, arguments: &str) -> String {
    let arguments = format!("-m oracles.export_readme {arguments}");
    let mut command = workdir.command(&env::var("MMT_TEST_PYTHON").unwrap(), &arguments);
    command.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
    ended(command.output().unwrap(), 0).0
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and ctranslate2"]
fn the_readme_of_an_export_translates_as_mmt_does_in_both_directions() {
    let workdir = Workdir::new();
    python(&workdir, "build t5 nllb");
    workdir.write("job.yaml", FINE_TUNING);
    workdir.write("pairs.tsv", PAIRS.map(|pair| pair.join("\t") + "\n").concat());
    let [english, german] = [0, 1].map(|side| PAIRS.map(|pair| pair[side]));
    workdir
        .write("sources.json", json!({"translate": english, "translate_back": german}).to_string());
    let mut expected = json!({});
    // T5 is asked for a language by a prefix, and NLLB by tags.
    for family in ["t5", "nllb"] {
        workdir.ok(&format!("import {family} {family}-in --source en --target de"));
        workdir
            .ok(&format!("submit job.yaml --local --set init={family}-in --output {family}-out"));
        let translate = |languages: &str, lines: [&str; 3]| {
            workdir.write("input", lines.join("\n"));
            let options = format!("--languages {languages} --device cpu --beam 1");
            let output =
                workdir.ok(&format!("translate --model {family}-out/model {options} input"));
            Vec::from_iter(output.lines().map(String::from))
        };
        let ours = json!({"translate": translate("en,de", english),
                          "translate_back": translate("de,en", german)});
        assert_eq!(ours, json!({"translate": german, "translate_back": english}), "{family}");
        for tool in TOOLS {
            let folder = format!("{family}-{tool}");
            let said = workdir.ok(&format!("export {family}-out/model {folder} --to {tool}"));
            assert_has(&said, &format!("{folder}: en to de and de to en for "));
            expected[folder] = ours.clone();
        }
    }
    let folders: Vec<_> = expected.as_object().unwrap().keys().cloned().collect();
    let found = python(&workdir, &format!("run {}", folders.join(" ")));
    assert_eq!(serde_json::from_str::<Value>(&found).unwrap(), expected);
}

#[test]
fn a_model_with_context_is_exported_only_when_asked_to_drop_it() {
    let workdir = Workdir::new();
    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");
    symlink(released, workdir.path("released")).unwrap();
    for (tool, weights) in TOOLS.into_iter().zip(["model.safetensors", "model.bin"]) {
        let command = format!("export released/trained {tool} --to {tool}");
        let refusal = workdir.fails(2, &command);
        assert_has(&refusal, "released/trained: this model reads the 2 turns before each one");
        assert_has(&refusal, "--drop-context");
        assert!(!workdir.path(tool).exists());

        let exported = workdir.json(&format!("{command} --drop-context"));
        assert_eq!(exported["dropped_context"], true);
        assert_eq!(exported["directions"], json!([{"source": "en", "target": "de"}]));
        let size = fs::metadata(workdir.path(tool).join(weights)).unwrap().len();
        assert!(size > 4 * exported["parameters"].as_u64().unwrap());
        let readme = workdir.read(&format!("{tool}/README.md"));
        assert_has(&readme, "the parts that read them were dropped");
        assert!(!readme.contains("translate_back"), "{readme}");

        // A second export must not touch the first.
        let again = workdir.fails(2, &format!("export released/imported {tool} --to {tool}"));
        assert_has(&again, &format!("{tool}: already exists"));
        assert_eq!(workdir.read(&format!("{tool}/README.md")), readme);
    }
    let plain = "export released/imported plain --to ctranslate2";
    let error = workdir.fails(2, &format!("{plain} --languages de,en"));
    assert_has(&error, "--languages: that model translates en to de");
    assert_eq!(workdir.json(plain)["dropped_context"], false);
    assert_has(&workdir.fails(2, "export missing out --to transformers"), "missing/config.json");
}
