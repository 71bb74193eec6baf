//! What release 0.1.0 stored still opens. `tests/released/make.sh` says how each file was made.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use flate2::read::GzDecoder;
use mmt_corpus::Corpus;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has, hashes, of_stages};

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

/// Has the release's files in `released`, and a copy of its state folder in `state`.
fn workdir() -> Workdir {
    let workdir = Workdir::new();
    symlink(RELEASED, workdir.path("released")).unwrap();
    let packed = File::open(workdir.path("released/state.tar.gz")).unwrap();
    tar::Archive::new(GzDecoder::new(packed)).unpack(workdir.path("")).unwrap();
    workdir
}

fn bytes(workdir: &Workdir, name: &str) -> Vec<u8> {
    fs::read(workdir.path(name)).unwrap()
}

/// The job went on from step 100, and ended as it does undisturbed. Its last bits depend on the
/// processor, so the loss stands for its weights.
fn assert_resumed(workdir: &Workdir, report: &Value, log: &str) {
    assert_has(log, "[interrupted] resumed from step 100");
    let undisturbed: Value =
        serde_json::from_str(&workdir.read("released/undisturbed.json")).unwrap();
    let [found, expected] = [report, &undisturbed].map(|it| of_stages(it, "loss")[0].as_f64());
    assert!((found.unwrap() / expected.unwrap() - 1.0).abs() < 1e-2, "{found:?}, not {expected:?}");
    let best = |report: &Value| of_stages(report, "validation")[0]["step"].clone();
    assert_eq!(best(report), best(&undisturbed));
    let metrics = workdir.read("resumed/metrics.jsonl");
    let step = |line| serde_json::from_str::<Value>(line).unwrap()["step"].as_u64().unwrap();
    assert!(metrics.lines().map(step).eq(1..=200), "{metrics}");
}

#[test]
fn the_finished_job_downloads_and_the_interrupted_one_resumes() {
    let mut cluster = Cluster::start_with(workdir(), "", "");
    let finished = cluster.json("status job-1");
    assert_eq!(finished["state"], "succeeded");
    assert!(finished["scores"]["test"]["bleu"].as_f64().unwrap() > 80.0, "{finished}");

    cluster.add_worker(2, 1);
    cluster.ok("wait job-2");
    cluster.ok("gc");
    cluster.ok("download job-2 resumed");
    assert_resumed(&cluster, &cluster.json("status job-2"), &cluster.ok("logs job-2"));
    cluster.ok("download job-1 finished");
    assert!(
        bytes(&cluster, "finished/model/model.safetensors")
            == bytes(&cluster, "released/trained/model.safetensors")
    );

    let again = cluster.json("submit released/finished.yaml --wait");
    assert_eq!(of_stages(&again, "reused"), [true]);
    assert_eq!(hashes(&again), hashes(&finished));
}

#[test]
fn an_interrupted_job_resumes_when_it_is_submitted_again() {
    let workdir = workdir();
    let report =
        workdir.json("submit released/interrupted.yaml --local --state state --output resumed");
    let log = workdir.ok(&format!("logs {} --state state", report["job"].as_str().unwrap()));
    assert_resumed(&workdir, &report, &log);
}

#[test]
fn both_models_translate_as_before_and_can_be_fine_tuned() {
    let workdir = workdir();
    let trained =
        workdir.ok("translate --model released/trained --format jsonl released/chats.jsonl");
    assert_eq!(trained, workdir.read("released/trained.txt"));
    // That release lost the number of the last line, which protection would keep.
    let imported =
        workdir.ok("translate --model released/imported --beam 1 --no-protect released/lines.txt");
    assert_eq!(imported, workdir.read("released/imported.txt"));

    for model in ["trained", "imported"] {
        let init = format!("--set init=released/{model} --set stages.finetune.steps=2");
        let report = workdir.json(&format!("submit released/finished.yaml --local {init}"));
        assert_eq!(of_stages(&report, "step"), [2]);
    }
}

/// A stage's key hashes the copy of the model that it starts from. Only an imported model computes
/// something else than it did, so only its stages must not be reused.
#[test]
fn a_job_copies_the_trained_model_as_it_is_and_migrates_the_imported_one() {
    let workdir = workdir();
    for (model, is_unchanged) in [("trained", true), ("imported", false)] {
        let init = format!("--set init=released/{model} --set stages=null");
        workdir.ok(&format!("submit released/finished.yaml --local --output {model} {init}"));
        let original = workdir.read(&format!("released/{model}/config.json"));
        assert_eq!(workdir.read(&format!("{model}/model/config.json")) == original, is_unchanged);
    }
}

#[test]
fn the_prepared_corpus_gives_back_its_dialogues() {
    let workdir = workdir();
    let corpus = Corpus::open(&workdir.path("released/corpus")).unwrap();
    let lines = corpus.dialogues().map(|it| serde_json::to_string(&it).unwrap() + "\n");
    assert_eq!(lines.collect::<String>(), workdir.read("released/chats.jsonl"));
}

#[test]
fn the_rating_key_tells_whose_translation_each_row_is() {
    let workdir = workdir();
    // The raters like only the first system's rows.
    let key: Value = serde_json::from_str(&workdir.read("released/ratings/key.json")).unwrap();
    let row = |row: &Value| {
        let answer = u8::from(row["systems"] == serde_json::json!([0]));
        format!("{},{answer},{answer},1\n", row["id"].as_str().unwrap())
    };
    let rows: String = key["rows"].as_array().unwrap().iter().map(row).collect();
    for sheet in ["one.csv", "two.csv"] {
        workdir.write(sheet, format!("id,coherence,speaker consistency,fluency\n{rows}"));
    }
    let table = workdir.ok("ratings read released/ratings/key.json one.csv two.csv");
    let shares = |system: &str| {
        let line = table.lines().find(|line| line.contains(system)).unwrap();
        let number = |cell: &str| cell.trim_matches(['*', '%']).parse::<f64>().ok();
        line.split_whitespace().filter_map(number).collect::<Vec<_>>()
    };
    assert_eq!([shares("finished"), shares("interrupted")], [[1.0; 3], [0.0, 0.0, 1.0]], "{table}");
}
