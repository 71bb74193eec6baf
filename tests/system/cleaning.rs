//! Cleaning, from a job's files to its report and its saved model.

use mmt_dialogue::Dialogue;
use mmt_translate::ChatTranslator;
use mmt_translate::protocol::{Device, Load};
use serde_json::json;

use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has};

const JOB: &str = "
    name: cleaning
    languages: {source: en, target: de}
    data: {pairs: [{format: tsv, path: pairs.tsv, columns: [en, de]}]}
    vocabulary: {size: 300}
    model: {width: 32, ffn: 32, heads: 2, layers: 1}
    resources: {device: cpu}
    stages:
      - {name: train, steps: 2, batch: {tokens: 128, shards: 1}, losses: {sent: {task: translate, data: pairs}}}
    evaluate: {data: pairs, beam: 1}";

/// How likely the model finds one translation, given each of the sources.
fn log_probabilities(workdir: &Workdir, sources: &[&str]) -> Vec<f64> {
    let model = workdir.path("out/model").into();
    let (mut translator, _) = ChatTranslator::load(&Load::new(model, Device::Cpu)).unwrap();
    let score = |text: &&str| {
        translator.score_references(Dialogue::pair("en", text, "Gut.")).unwrap()[0].log_probability
    };
    sources.iter().map(score).collect()
}

#[test]
fn one_corpus_is_cleaned_for_training_and_whole_for_scoring() {
    let workdir = Workdir::new();
    let long = "a ".repeat(81);
    workdir.write(
        "pairs.tsv",
        format!("It’s OK.\t„Gut.“\nIt's OK.\t„Gut.“\n{long}\tLang.\n\tLeer.\nNo.\tNein.\n"),
    );
    workdir.write("job.yaml", JOB);
    let report = workdir.json("submit job.yaml --local --output out");

    let dropped = json!({"empty_side": 1, "excluded": 0, "too_long": 1, "duplicate": 1});
    assert_eq!(report["data"]["pairs"]["dropped"], dropped);
    assert_eq!(workdir.read("out/translations/pairs.txt").lines().count(), 5);
    assert_eq!(report["scores"]["pairs"]["samples"][0]["reference"], "„Gut.“");

    let weights = log_probabilities(&workdir, &["It's OK.", "It’s\u{a0}ＯＫ．", "It's ok."]);
    assert!(weights[0] == weights[1] && weights[0] != weights[2], "{weights:?}");
}

#[test]
fn a_model_learns_to_write_typographic_punctuation() {
    let workdir = Workdir::new();
    let target = "„Gut“ – »ja« …";
    workdir.write("pairs.tsv", format!("“Good” – yes…\t{target}\n"));
    workdir.write("job.yaml", JOB);
    let longer = "--set stages.train.steps=60 --set optimizer.learning_rate=0.01 \
                  --set optimizer.warmup=5 --set model.dropout=0 --set model.norm=pre";
    workdir.ok(&format!("submit job.yaml --local --output out {longer}"));
    assert_eq!(workdir.read("out/translations/pairs.txt"), format!("{target}\n"));
}

#[test]
fn test_pairs_are_left_out_of_training_and_other_test_data_retrains_nothing() {
    let workdir = Workdir::new();
    let leaked = "Your parcel left today.\tIhr Paket ging heute raus.\n";
    workdir.write("pairs.tsv", format!("{leaked}Thanks.\tDanke.\n"));
    let test = "data: {test: [{format: tsv, path: test.tsv, columns: [en, de]}]}";
    workdir.write("base.yaml", JOB);
    workdir.write("job.yaml", format!("extends: base.yaml\n{test}\nevaluate: {{data: test}}"));
    let run = |test: &str, output: &str| {
        workdir.write("test.tsv", format!("Thanks.\tDanke.\n{test}"));
        let report = workdir.json(&format!("submit job.yaml --local --output {output}"));
        assert_eq!(report["overlap"][0]["same_text"], 1);
        json!([report["data"]["pairs"]["dropped"]["excluded"], report["stages"][0]["reused"]])
    };
    assert_eq!(run("New.\tNeu.\n", "first"), json!([0, false]));
    assert_eq!(run("Other.\tAnders.\n", "second"), json!([0, true]));
    assert_eq!(run(leaked, "third"), json!([1, false]));
}

#[test]
fn a_missing_reference_is_refused_at_its_line_before_anything_runs() {
    let workdir = Cluster::start(&[1], 1);
    let chat = |translation: Option<&str>| {
        let turn =
            json!({"speaker": "A", "language": "en", "text": "Hi", "translation": translation});
        format!("{}\n", json!({"turns": [turn]}))
    };
    workdir.write("pairs.tsv", "No.\tNein.\n");
    workdir.write("gap.jsonl", chat(Some("Tag")) + &chat(None));
    workdir.write("blind.jsonl", chat(None));
    workdir.write("base.yaml", JOB);
    let data = "data: {gap: [{format: jsonl, path: gap.jsonl}], blind: [{format: jsonl, path: blind.jsonl}]}";
    let sweep =
        "sweep: [{stage: train, validate: {data: gap}, grid: [{set: seed, values: [1, 2]}]}]";
    for (user, fault) in [
        ("evaluate: {data: gap}", "gap.jsonl:2: no reference"),
        (sweep, "gap.jsonl:2: no reference"),
        (
            "stages: [{name: train, validate: {data: blind, every: 1}}]",
            "blind.jsonl:1: no reference",
        ),
    ] {
        workdir.write("job.yaml", format!("extends: base.yaml\n{data}\n{user}"));
        for options in ["--dry-run", ""] {
            assert_has(&workdir.fails(2, &format!("submit job.yaml {options}")), fault);
        }
    }
    workdir.write("job.yaml", format!("extends: base.yaml\n{data}\nevaluate: {{data: blind}}"));
    workdir.ok("submit job.yaml --dry-run");
}
