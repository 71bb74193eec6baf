//! `submit --local`, and the commands that read what it leaves.

use serde_json::Value;

use crate::harness::{Workdir, assert_has, ended, hashes, of_stages};

#[test]
fn a_job_leaves_its_files_and_no_process() {
    let workdir = Workdir::new();
    let run = workdir.mmtctl("submit tiny.yaml --local --workers 2 --output out").output().unwrap();
    let (out, err) = ended(run, 0);
    assert_eq!(out, "job-1\n");
    assert_has(&err, "BLEU");
    assert_has(&err, "translate --model out/model");
    assert_eq!(workdir.processes(), []);

    let report: Value = serde_json::from_str(&workdir.read("out/report.json")).unwrap();
    assert_eq!(of_stages(&report, "ranks"), [2; 3]);
    assert_eq!(workdir.json("status job-1"), report);
    let rescored =
        workdir.json("score --hyp out/translations/test.txt --job tiny.yaml --data test");
    for field in ["bleu", "chrf", "ter", "signatures"] {
        assert_eq!(rescored[field], report["scores"]["test"][field]);
    }

    let again = workdir.json("submit out/job.yaml --local");
    assert_eq!(of_stages(&again, "reused"), [true; 3]);
    assert_eq!(hashes(&again), hashes(&report));

    workdir.ok("download job-1 early --stage pretrain");
    assert_eq!(workdir.read("early/metrics.jsonl").lines().count(), 4);
    let weights =
        |folder| std::fs::read(workdir.path(folder).join("model/model.safetensors")).unwrap();
    assert_ne!(weights("early"), weights("out"));
}

#[test]
fn what_cannot_run_here_is_refused_before_it_starts() {
    let workdir = Workdir::new();
    let refusal = |settings| workdir.fails(2, &format!("submit tiny.yaml --local {settings}"));
    assert_has(&refusal("--set resources.min=2"), "give --workers 2");
    assert_has(
        &refusal(r#"--set data.chat=[{"format":"jsonl","path":"lost"}]"#),
        "lost: no such file",
    );
    assert_has(
        &workdir.fails(1, "submit tiny.yaml --local --output tiny.yaml/out"),
        "cannot create",
    );
    assert_eq!(workdir.processes(), []);
}
