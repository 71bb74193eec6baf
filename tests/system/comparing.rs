//! `compare`, `coherence` and `contrast`.

use std::fs;

use mmt_dialogue::Dialogue;
use serde_json::Value;

use crate::harness::{Workdir, assert_has};

/// Forty lines, of which the first `errors` have one wrong word in five.
fn lines(errors: usize) -> String {
    let line = |n| format!("line {n} is just {}\n", if n < errors { "wrong" } else { "right" });
    (0..40).map(line).collect()
}

fn workdir_with_files() -> Workdir {
    let workdir = Workdir::new();
    for errors in [0, 2, 4, 20, 21, 40] {
        workdir.write(&format!("{errors}.txt"), lines(errors));
    }
    workdir
}

fn column(comparison: &Value, measure: &str, field: &str) -> Vec<Value> {
    let systems = comparison["systems"].as_array().unwrap().iter();
    systems.map(|system| system["scores"][measure][field].clone()).collect()
}

fn names(comparison: &Value) -> Vec<&str> {
    let systems = comparison["systems"].as_array().unwrap().iter();
    systems.map(|system| system["name"].as_str().unwrap()).collect()
}

#[test]
fn files_are_marked_against_the_first_or_the_best() {
    let workdir = workdir_with_files();
    let runs = "compare 20.txt 21.txt 2.txt 40.txt 20.txt --ref 0.txt";
    let comparison = workdir.json(runs);
    assert_eq!(column(&comparison, "ter", "mean"), [10.0, 10.5, 1.0, 20.0, 10.0]);
    for measure in ["bleu", "chrf", "ter"] {
        assert_eq!(column(&comparison, measure, "mark"), ["", "", "††", "▽▽", ""]);
    }
    assert_eq!(workdir.json(runs), comparison);
    assert_ne!(workdir.json(&format!("{runs} --seed 2"))["systems"], comparison["systems"]);

    let comparison = workdir.json("compare 40.txt 2.txt 20.txt --ref 0.txt --against best");
    assert_eq!(column(&comparison, "ter", "baseline"), ["2.txt", "20.txt", "2.txt"]);
    assert_eq!(column(&comparison, "ter", "mark"), ["▽▽", "††", "▽▽"]);
}

#[test]
fn runs_of_one_name_give_a_mean_and_spread_in_every_style() {
    let workdir = workdir_with_files();
    let table = |style| {
        workdir
            .ok(&format!("compare old=40.txt a_&|b=2.txt a_&|b=4.txt --ref 0.txt --table {style}"))
    };
    for (style, name, figure) in [
        ("text", "\na_&|b   2 ", " 1.50 ± 0.71††\n"),
        ("markdown", r"| a\_\&\|b | 2 ", "| **1.50 ± 0.71††** |"),
        ("latex", r"a\_\&$|$b & 2 ", r"& \textbf{1.50 $\pm$ 0.71$^\dagger$$^\dagger$} \\"),
    ] {
        let table = table(style);
        assert_has(&table, name);
        assert_has(&table, figure);
    }
}

#[test]
fn runs_that_cannot_be_compared_are_refused() {
    let workdir = workdir_with_files();
    workdir.write("short.txt", "line\n");
    for (arguments, message) in [
        ("compare 2.txt 4.txt", "give --ref"),
        ("compare 2.txt short.txt --ref 0.txt", "short.txt has 1 translation, and 0.txt has 40"),
        ("compare 2.txt 5.txt --ref 0.txt", "5.txt is not a file, a folder or a job's id"),
        ("compare 2.txt .", ". is not a job's output folder"),
        ("coherence 2.txt --ref 0.txt --train 0.txt", "coherence needs earlier turns"),
    ] {
        assert_has(&workdir.fails(2, arguments), message);
    }
}

/// Trains `tiny.yaml` into `folder`, and gives the job's id.
fn train(workdir: &Workdir, folder: &str, settings: &str) -> String {
    workdir.ok(&format!("submit tiny.yaml --local --output {folder} {settings}")).trim().into()
}

fn without_translations(jsonl: &str) -> String {
    let blind = |line| {
        let mut dialogue: Dialogue = serde_json::from_str(line).unwrap();
        dialogue.turns.iter_mut().for_each(|turn| turn.translation = None);
        serde_json::to_string(&dialogue).unwrap() + "\n"
    };
    jsonl.lines().map(blind).collect()
}

#[test]
fn jobs_compare_by_id_or_folder_without_their_data() {
    let workdir = Workdir::new();
    let first = train(&workdir, "one", "--set evaluate.ter_normalized=true");
    train(&workdir, "reseeded", "--set evaluate.ter_normalized=true --set stages.finetune.seed=2");
    // Its test set is the first one's, in a file that then goes away.
    fs::copy(workdir.path("one/references/test.jsonl"), workdir.path("test.jsonl")).unwrap();
    let from_file =
        train(&workdir, "from-file", r#"--set data.test=[{"format":"jsonl","path":"test.jsonl"}]"#);
    fs::remove_file(workdir.path("test.jsonl")).unwrap();
    train(&workdir, "other-test", "--set data.test.0.seed=9");

    let comparison = workdir.json(&format!("compare {first} reseeded {from_file}"));
    assert_eq!(names(&comparison), [format!("tiny ({first})"), format!("tiny ({from_file})")]);
    let by_folder = workdir.json("compare one reseeded from-file");
    for measure in ["bleu", "chrf", "ter"] {
        let reported = |folder: &str| {
            let report: Value = workdir.read(&format!("{folder}/report.json")).parse().unwrap();
            report["scores"]["test"][measure].clone()
        };
        let runs = column(&comparison, measure, "runs");
        assert_eq!(runs[0], Value::from(vec![reported("one"), reported("reseeded")]));
        assert_eq!(runs, column(&by_folder, measure, "runs"));
    }
    assert_eq!(names(&workdir.json("compare one one")).len(), 2);
    assert_has(&workdir.fails(2, "compare one other-test"), "the test sets differ");
    assert_has(
        &workdir.fails(2, "compare one --test valid"),
        "has not translated valid, only test",
    );

    // These translations lie beside a report that tells of none, so they are another job's.
    let mut report: Value = workdir.read("from-file/report.json").parse().unwrap();
    report["scores"] = serde_json::json!({});
    workdir.write("from-file/report.json", report.to_string());
    assert_has(&workdir.fails(2, "compare from-file"), "from-file has no translations");

    // Without references, a test set is known by its sources.
    for folder in ["one", "other-test"] {
        let name = format!("{folder}/references/test.jsonl");
        workdir.write(&name, without_translations(&workdir.read(&name)));
    }
    assert_has(&workdir.fails(2, "compare one"), "test of one has no references; give --ref");
    workdir.ok("compare reseeded one");
    assert_has(&workdir.fails(2, "compare reseeded other-test"), "the test sets differ: as source");
}

/// Chats about food or cars, in which the other party speaks first.
fn chats(count: usize, reference: impl Fn(&str) -> String) -> String {
    let chat = |n: usize| {
        let topic = ["Pizza Käse Ofen Teig", "Auto Bremse Reifen Motor"][n % 2];
        let turns = serde_json::json!([
            {"speaker": "B", "language": "de", "text": topic, "translation": "Hello."},
            {"speaker": "A", "language": "en", "text": "It is here.", "translation": reference(topic)},
        ]);
        format!("{{\"turns\": {turns}}}\n")
    };
    (0..count).map(chat).collect()
}

#[test]
fn translations_that_keep_to_the_topic_are_more_coherent() {
    let workdir = Workdir::new();
    workdir.write("train.jsonl", chats(3000, str::to_owned));
    workdir.write("test.jsonl", chats(40, str::to_owned));
    workdir.write("off.txt", "Auto Motor\nPizza Teig\n".repeat(20));
    workdir.write("on.txt", "Pizza Teig\nAuto Motor\n".repeat(20));
    let comparison = workdir.json(
        "coherence off.txt on.txt --ref test.jsonl --format jsonl --language deu \
         --train train.jsonl --train-format jsonl",
    );
    assert_eq!(names(&comparison), ["off.txt", "on.txt", "References"]);
    assert_eq!(comparison["turns"], Value::from(vec![40, 0, 0, 40]));
    assert_eq!(column(&comparison, "context", "mark"), ["", "††", "††"]);
    let means = |measure| {
        column(&comparison, measure, "mean").into_iter().map(|mean| mean.as_f64().unwrap())
    };
    assert!((means("preceding_1").next_back().unwrap() - 1.0).abs() < 1e-6);
    for (cosine, scaled) in means("context").zip(means("context_scaled")) {
        assert!((0.5 * cosine + 0.5 - scaled).abs() < 1e-9);
    }
}

const LEARNS_BY_HEART: &str = "
name: by-heart
languages: {source: en, target: de}
data: {chat: [{format: jsonl, path: right.jsonl}]}
model: {width: 32, ffn: 32, heads: 2, layers: 1, dropout: 0}
optimizer: {learning_rate: 0.01, warmup: 5}
stages:
  - name: learn
    steps: 60
    batch: {tokens: 64, shards: 1}
    context: {encoder: flat}
    losses: {nct: {task: translate, data: chat}}
";

#[test]
fn a_model_prefers_the_references_that_it_learnt() {
    let workdir = Workdir::new();
    workdir.write("right.jsonl", chats(4, |_| "Sie ist hier, ja.".into()));
    workdir.write("wrong.jsonl", chats(4, |_| "Es ist hier, ja.".into()));
    workdir.write("wrong.bpe", "Es ist hi@@ er , ja .\n".repeat(3) + "Sie ist hi@@ er , ja .\n");
    workdir.write("job.yaml", LEARNS_BY_HEART);
    workdir.ok("submit job.yaml --local --output out");

    let contrast = |options| workdir.json(&format!("contrast out --format jsonl {options}"));
    let results = contrast("--ref right.jsonl --incorrect wrong.bpe --tokenized");
    let row = &results["systems"][0];
    assert_eq!([&results["turns"], &results["pairs"], &row["prefers_correct"]], [4, 3, 3]);
    assert!(row["bleu_correct"].as_f64() > row["bleu_incorrect"].as_f64(), "{row}");
    workdir.write("spelt.jsonl", workdir.read("right.jsonl").replace(r#""en""#, r#""en-GB""#));
    assert_eq!(
        contrast("--ref spelt.jsonl --incorrect wrong.bpe --tokenized --language DE"),
        results
    );
    let swapped = contrast("--ref wrong.jsonl --incorrect right.jsonl");
    assert_eq!(swapped["systems"][0]["prefers_correct"], 0);

    let unmarked = "contrast out --format jsonl --ref right.jsonl --incorrect wrong.bpe";
    assert_has(&workdir.fails(2, unmarked), "wrong.bpe:1: this is BPE; give --tokenized");
}
