//! Whatever goes wrong, a job ends with the weights that it would have had.

mod checkpoints;
mod coordinator;
pub mod drill;
mod errors;
mod freezes;
mod kills;
mod stops;
mod storage;

use std::sync::LazyLock;

use serde_json::Value;

use crate::harness::{LONG, Workdir, hashes};

/// What a job saved in `out`, without its times.
#[derive(Debug, PartialEq)]
struct Results {
    hashes: Vec<Value>,
    best_validation: Value,
    scores: Value,
    /// Each step's rate and weighted losses, which also show the order of the data.
    steps: Vec<Value>,
}

/// The results and the log of the [`LONG`] job, when nothing goes wrong.
static UNDISTURBED: LazyLock<(Results, String)> = LazyLock::new(|| {
    let workdir = Workdir::new();
    workdir.ok(&format!("submit tiny.yaml --local --output out {LONG}"));
    (Results::read(&workdir), workdir.ok("logs job-1"))
});

impl Results {
    fn read(workdir: &Workdir) -> Self {
        let report: Value = serde_json::from_str(&workdir.read("out/report.json")).unwrap();
        let untimed = |line| {
            let mut step: Value = serde_json::from_str(line).unwrap();
            step["seconds"].take();
            step
        };
        Self {
            hashes: hashes(&report),
            best_validation: report["stages"][2]["validation"].clone(),
            scores: report["scores"].clone(),
            steps: workdir.read("out/metrics.jsonl").lines().map(untimed).collect(),
        }
    }
}

/// Checks a [`LONG`] job that was disturbed, and then saved in `out`.
pub fn assert_unharmed(workdir: &Workdir) {
    let (found, (expected, _)) = (Results::read(workdir), &*UNDISTURBED);
    let numbers: Vec<_> = found.steps.iter().map(|step| step["step"].clone()).collect();
    assert_eq!(numbers, (1..=4).chain(1..=3).chain(1..=160).collect::<Vec<_>>());
    for (found, expected) in found.steps.iter().zip(&expected.steps) {
        assert_eq!(found, expected);
    }
    assert_eq!(found.hashes, expected.hashes);
    assert!(expected.best_validation.is_object());
    assert_eq!(found.best_validation, expected.best_validation);
    assert_eq!(found.scores, expected.scores);
}
