//! `submit --local`, and the commands that read what it leaves.

use serde_json::Value;

use crate::harness::{Desk, assert_has, ended, hashes, of_stages};

#[test]
fn a_job_leaves_its_files_and_no_process() {
    let desk = Desk::new();
    let run = desk.mmtctl("submit tiny.yaml --local --workers 2 --output out").output().unwrap();
    let (out, err) = ended(run, 0);
    assert_eq!(out, "job-1\n");
    assert_has(&err, "BLEU");
    assert_has(&err, "translate --model out/model");
    assert_eq!(desk.processes(), []);

    let report: Value = serde_json::from_str(&desk.read("out/report.json")).unwrap();
    assert_eq!(of_stages(&report, "ranks"), [2; 3]);
    assert_eq!(desk.json("status job-1"), report);
    let rescored = desk.json("score --hyp out/translations/test.txt --job tiny.yaml --data test");
    for field in ["bleu", "chrf", "ter", "signatures"] {
        assert_eq!(rescored[field], report["scores"]["test"][field]);
    }

    let again = desk.json("submit out/job.yaml --local");
    assert_eq!(of_stages(&again, "reused"), [true; 3]);
    assert_eq!(hashes(&again), hashes(&report));

    desk.ok("download job-1 early --stage pretrain");
    assert_eq!(desk.read("early/metrics.jsonl").lines().count(), 4);
    let weights =
        |folder| std::fs::read(desk.path(folder).join("model/model.safetensors")).unwrap();
    assert_ne!(weights("early"), weights("out"));
}

#[test]
fn what_cannot_run_here_is_refused_before_it_starts() {
    let desk = Desk::new();
    let refusal = |settings| desk.fails(2, &format!("submit tiny.yaml --local {settings}"));
    assert_has(&refusal("--set resources.min=2"), "give --workers 2");
    assert_has(
        &refusal(r#"--set data.chat=[{"format":"jsonl","path":"lost"}]"#),
        "lost: no such file",
    );
    assert_has(&desk.fails(1, "submit tiny.yaml --local --output tiny.yaml/out"), "cannot create");
    assert_eq!(desk.processes(), []);
}
