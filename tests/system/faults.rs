//! Whatever is killed, a job ends with the weights that it would have had.

use std::sync::LazyLock;

use nix::sys::signal::Signal::SIGKILL;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::harness::{Desk, LONG, Process, assert_has, hashes, signal, until};

static UNDISTURBED: LazyLock<Vec<Value>> =
    LazyLock::new(|| hashes(&Desk::new().json(&format!("submit tiny.yaml --local {LONG}"))));

/// Checks a [`LONG`] job that was disturbed after a checkpoint, and then saved in `out`.
pub fn assert_unharmed(desk: &Desk) {
    let report = serde_json::from_str(&desk.read("out/report.json")).unwrap();
    assert_eq!(hashes(&report), *UNDISTURBED);

    let metrics = desk.read("out/metrics.jsonl");
    let steps =
        metrics.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["step"].clone());
    let each_once = (1..=4).chain(1..=3).chain(1..=800);
    assert_eq!(steps.collect::<Vec<_>>(), each_once.collect::<Vec<_>>());
}

/// Gives the job's log.
fn survive(fault: impl FnOnce(&mut Cluster)) -> String {
    let mut cluster = Cluster::start(&[1, 1], 1);
    let mut submit = cluster.mmtctl(&format!("submit tiny.yaml --output out {LONG}"));
    let quiet = std::process::Stdio::null;
    let mut waiting = Process(submit.stdout(quiet()).stderr(quiet()).spawn().unwrap());
    until("the job", || cluster.ok("status").contains("job-1").then_some(()));
    cluster.wait_for_checkpoint("job-1");
    fault(&mut cluster);
    assert!(waiting.0.wait().unwrap().success(), "{}", cluster.ok("logs job-1"));
    assert_unharmed(&cluster);
    cluster.ok("logs job-1")
}

fn rank_of(cluster: &Cluster, worker: usize) -> u32 {
    let worker = cluster.workers[worker].0.id();
    cluster.processes().into_iter().find(|&(_, parent)| parent == worker).expect("a rank runs").0
}

#[test]
fn a_killed_rank() {
    let log = survive(|cluster| signal(rank_of(cluster, 1), SIGKILL));
    assert_has(&log, "resumed from step");
}

#[test]
fn a_killed_worker_takes_its_rank_along() {
    let log = survive(|cluster| {
        let rank = rank_of(cluster, 0);
        cluster.workers[0].0.kill().unwrap();
        until("the rank's end", || {
            cluster.processes().iter().all(|&(pid, _)| pid != rank).then_some(())
        });
    });
    assert_has(&log, "resumed from step");
}

#[test]
fn a_killed_coordinator() {
    survive(|cluster| {
        cluster.coordinator.0.kill().unwrap();
        cluster.coordinator.0.wait().unwrap();
        cluster.restart_coordinator();
    });
}
