//! `submit --local`, and the commands that read what it leaves.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::Signal::{self, SIGINT, SIGKILL};
use serde_json::Value;

use crate::faults::assert_unharmed;
use crate::harness::{Desk, LONG, Process, assert_has, ended, hashes, of_stages, signal, until};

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

fn carries_on_after(ending: Signal) {
    let desk = Desk::new();
    let submit = format!("submit tiny.yaml --local --workers 2 --output out {LONG}");
    let mut first =
        Process(desk.mmtctl(&submit).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let job = BufReader::new(first.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    desk.wait_for_checkpoint(&job);
    assert!(desk.processes().len() >= 6, "mmtctl, a coordinator, two workers and two ranks");
    assert_has(&desk.fails(1, &submit), "another mmtctl is using .mmt");

    signal(first.0.id(), ending);
    let status = first.0.wait().unwrap();
    if ending == SIGINT {
        assert_eq!((status.code(), desk.processes()), (Some(130), vec![]));
    }
    until("every process's end", || desk.processes().is_empty().then_some(()));
    assert_has(&desk.fails(1, &format!("wait {job}")), "was interrupted");

    let job = desk.ok(&submit);
    assert_unharmed(&desk);
    assert_has(&desk.ok(&format!("logs {job}")), "resumed from step");
}

#[test]
fn ctrl_c_stops_everything_and_the_same_command_carries_on() {
    carries_on_after(SIGINT);
}

#[test]
fn so_does_a_kill() {
    carries_on_after(SIGKILL);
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
