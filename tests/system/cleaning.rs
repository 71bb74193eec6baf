//! Cleaning, from a job's files to its report and its saved model.

use std::fs::File;

use serde_json::{Value, json};

use crate::harness::{Desk, ended};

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
fn log_probabilities(desk: &Desk, sources: &[&str]) -> Vec<Value> {
    let line = |text| json!({"turns": [{"language": "en", "text": text, "translation": "Gut."}]});
    desk.write("input", sources.iter().map(|text| format!("{}\n", line(text))).collect::<String>());
    let mut command =
        desk.command(env!("CARGO_BIN_EXE_mmt-worker"), "contrast --model out/model --device cpu");
    let (out, _) =
        ended(command.stdin(File::open(desk.path("input")).unwrap()).output().unwrap(), 0);
    let weight = |line| serde_json::from_str::<Value>(line).unwrap()["log_probability"].take();
    out.lines().map(weight).collect()
}

#[test]
fn one_corpus_is_cleaned_for_training_and_whole_for_scoring() {
    let desk = Desk::new();
    let long = "a ".repeat(81);
    desk.write(
        "pairs.tsv",
        format!("It’s OK.\t„Gut.“\nIt's OK.\t„Gut.“\n{long}\tLang.\n\tLeer.\nNo.\tNein.\n"),
    );
    desk.write("job.yaml", JOB);
    let report = desk.json("submit job.yaml --local --output out");

    let dropped = json!({"empty_side": 1, "excluded": 0, "too_long": 1, "duplicate": 1});
    assert_eq!(report["data"]["pairs"]["dropped"], dropped);
    assert_eq!(desk.read("out/translations/pairs.txt").lines().count(), 5);
    assert_eq!(report["scores"]["pairs"]["samples"][0]["reference"], "„Gut.“");

    let weights = log_probabilities(&desk, &["It's OK.", "It’s\u{a0}ＯＫ．", "It's ok."]);
    assert!(weights[0] == weights[1] && weights[0] != weights[2], "{weights:?}");
}
