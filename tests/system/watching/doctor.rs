//! `doctor`, `scaling`, and what `status` says of a stage's ranks.

use serde_json::Value;

use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has, ended, until};
use crate::network::Network;

/// Makes every step of a worker's ranks take this many milliseconds longer.
const SLOW_STEP: &str = "MMT_SLOW_STEP_MS";

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    found.unwrap_or_else(|| panic!("no check {name:?} in {report:#}"))
}

fn text<'a>(check: &'a Value, field: &str) -> &'a str {
    check[field].as_str().unwrap_or_else(|| panic!("no {field} in {check}"))
}

#[test]
fn doctor_and_status_name_a_slow_rank() {
    let mut cluster = Cluster::start(&[2], 1);
    let mut slow = cluster.worker_command(1, 1);
    slow.env(SLOW_STEP, "700");
    cluster.add_worker_by(slow);

    let report = cluster.json("doctor");
    assert_has(text(check(&report, "node0/cpu:1 kernels"), "detail"), "with the reference");
    assert_has(text(check(&report, "node1 storage"), "detail"), "stores an artifact at");
    assert_has(text(check(&report, "node0 all-reduce"), "detail"), "over TCP");
    assert_has(text(check(&report, "node0 to node1"), "detail"), "over TCP");
    assert_has(text(check(&report, "node1/cpu:0 speed"), "remedy"), "other processes");
    let probes = cluster.path("state/artifacts/tasks/probe");
    until("the removal of the probes' files", || {
        probes.read_dir().unwrap().next().is_none().then_some(())
    });

    let job = cluster.ok(
        "submit tiny.yaml --set stages.pretrain.steps=1000 --set stages.pretrain.batch.shards=3",
    );
    let status = until("a straggler", || {
        Some(cluster.ok(&format!("status {job}"))).filter(|text| text.contains("node1/cpu:0 keeps"))
    });
    assert_has(&status, "over TCP, rank 2 on node1/cpu:0 keeps the others waiting");
    assert_eq!(cluster.json(&format!("status {job}"))["stages"][0]["transport"], "TCP");

    assert_has(&cluster.ok("doctor node0"), "node0: not tried: 2 devices in use");
    assert_has(&cluster.fails(2, "doctor node7"), "there is no worker node7");
}

#[test]
#[ignore = "needs root and iproute2"]
fn doctor_names_a_slow_network_and_a_missing_mount() {
    let network = Network::new();
    let mut workdir = Workdir::new();
    workdir.host = Some(network.host());
    workdir.environment.push(("MMT_INSECURE", "true".into()));
    let mut cluster = Cluster::start_with(workdir, "--insecure", "");
    let hosts = [(); 4].map(|()| network.host());
    hosts[1].run("tc qdisc add dev eth1 root tbf rate 20mbit burst 64kb latency 50ms");
    hosts[3].hide(&cluster.path("state/artifacts"));
    for host in &hosts {
        let mut worker = cluster.worker_command(1, 1);
        worker.args(["--host", &host.address(1)]);
        cluster.add_worker_by(host.wrap(&worker));
    }

    let (json, _) = ended(cluster.mmtctl("doctor --json").output().unwrap(), 1);
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_has(text(check(&report, "node1 network"), "remedy"), "mmtctl workers drain node1");
    assert_has(text(check(&report, "node0 to node2"), "detail"), "over TCP");
    let checks = report["checks"].as_array().unwrap().iter();
    let failed: Vec<_> = checks.filter(|check| check["status"] == "failed").collect();
    assert!(failed.len() == 1 && failed[0]["name"] == "node3", "{failed:?}");
    assert_has(text(failed[0], "detail"), "is the shared folder mounted there?");
}

#[test]
fn scaling_is_rehearsed_on_eight_cpu_ranks() {
    let mut workdir = Workdir::new();
    // The kill must find the stage still running.
    workdir.environment.push((SLOW_STEP, "100".into()));
    let report = workdir
        .json("scaling --cpu 8 --set stages.train.steps=20 --set stages.train.batch.tokens=64");
    let runs = report["runs"].as_array().unwrap();
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run["ranks"].clone())), [1, 2, 4, 8, 8]);
    assert!(runs.iter().all(|run| text(run, "weights_sha256") == runs[0]["weights_sha256"]));
    assert!(runs[..4].iter().all(|run| run["ms_per_step"].is_f64()), "{report}");
    assert!(runs[4]["kill"]["recovery_seconds"].is_f64(), "{report}");
    assert_eq!(runs[3]["transport"], "TCP");
    assert_eq!(workdir.processes(), []);

    assert_has(&workdir.fails(2, "scaling"), "the job needs CUDA");
}
