//! A shared folder that is not mounted, a full disk under the job store, and an outage of S3.

use nix::sys::signal::Signal::SIGSTOP;
use serde_json::json;

use super::drill::{Drill, resumptions, thaw, workdir_on};
use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has, of_stages, signal, until};
use crate::minio::Minio;
use crate::network::Network;

#[test]
#[ignore = "needs root and iproute2"]
fn a_worker_without_the_shared_folder_is_set_aside_until_it_is_mounted() {
    let network = Network::new();
    let mut cluster = Cluster::start_with(workdir_on(network.host()), "--insecure", "");
    cluster.add_worker(1, 1);
    cluster.ok("submit tiny.yaml --wait");
    cluster.ok("workers drain node0");

    let (host, artifacts) = (network.host(), cluster.path("state/artifacts"));
    host.hide(&artifacts);
    cluster.add_worker_by(host.wrap(&cluster.worker_command(1, 1)));
    cluster.ok("submit tiny.yaml --set stages.finetune.steps=6");
    for (command, wanted) in
        [("status job-2", "worker node1 is set aside: "), ("workers", "node1 is set aside: ")]
    {
        let shown = until(wanted, || Some(cluster.ok(command)).filter(|it| it.contains(wanted)));
        assert_has(&shown, "is the shared folder mounted");
    }
    assert_eq!(host.run(&format!("ls -A '{}'", artifacts.display())), "");

    host.run(&format!("umount '{}'", artifacts.display()));
    assert_eq!(of_stages(&cluster.json("wait job-2"), "reused"), [true, true, false]);
    assert!(cluster.ok("logs job-2").matches(" failed: ").count() <= 1);
}

/// A workdir on which the folder `name` is a small disk of its own.
fn workdir_with_disk(network: &Network, name: &str) -> Workdir {
    let workdir = workdir_on(network.host());
    shell(&workdir, &format!("mkdir {name} && mount -t tmpfs -o size=32m,mode=700 disk {name}"));
    workdir
}

fn shell(workdir: &Workdir, line: &str) -> String {
    workdir.host.as_ref().unwrap().run(&format!("cd '{}'; {line}", workdir.path("").display()))
}

fn fill(workdir: &Workdir, disk: &str) {
    shell(workdir, &format!("! cat /dev/zero >> {disk}/filler"));
}

/// A cluster whose job store and artifacts share a small disk.
fn drill_on_a_small_disk(network: &Network) -> Drill {
    let workdir = workdir_with_disk(network, "disk");
    std::fs::create_dir(workdir.path("state")).unwrap();
    // The store's files follow the link, and the tokens and the address stay in sight.
    shell(&workdir, "ln -s ../disk/jobs.sqlite ../disk/reserve state");
    Drill::with(workdir, "--insecure --artifacts disk/artifacts", "")
}

#[test]
#[ignore = "needs root and iproute2"]
fn a_full_disk_under_the_coordinator_is_waited_out() {
    let network = Network::new();
    let mut drill = drill_on_a_small_disk(&network);
    let rank = drill.hold_midway();
    until("a refusal", || {
        fill(&drill, "disk");
        let submitted = drill.mmtctl("submit tiny.yaml --set resources.min=3").output().unwrap();
        String::from_utf8(submitted.stderr).unwrap().contains("disk is full").then_some(())
    });
    let jobs = drill.json("status").as_array().unwrap().len();
    thaw(rank);
    until("the reason", || drill.ok("status job-1").contains("disk is full").then_some(()));

    shell(&drill, "rm disk/filler");
    assert!(resumptions(&drill.finish()).iter().all(|&step| step >= 20));
    assert!(drill.coordinator.0.try_wait().unwrap().is_none());
    assert_eq!(drill.json("status").as_array().unwrap().len(), jobs);
}

#[test]
#[ignore = "needs root and iproute2"]
fn gc_frees_a_full_disk() {
    let network = Network::new();
    let workdir = workdir_with_disk(&network, ".mmt");
    workdir.ok("submit tiny.yaml --local --output out");
    fill(&workdir, ".mmt");
    assert_eq!(workdir.json("status job-1")["state"], "succeeded");
    fill(&workdir, ".mmt");
    assert_eq!(workdir.json("gc --discard job-1")["discarded"], json!(["job-1"]));
    assert_eq!(shell(&workdir, "find .mmt/artifacts/tasks -type f"), "");
    assert_has(&workdir.fails(1, "download job-1 again"), "discarded by `gc`");
}

#[test]
#[ignore = "needs root and iproute2"]
fn a_job_can_be_cancelled_and_discarded_while_the_disk_is_full() {
    let network = Network::new();
    let drill = drill_on_a_small_disk(&network);
    drill.hold_midway();
    until("an empty log", || {
        (shell(&drill, "stat -c %s disk/jobs.sqlite-wal") == "0\n").then_some(())
    });
    fill(&drill, "disk");
    drill.ok("cancel job-1");
    fill(&drill, "disk");
    assert!(drill.json("gc --discard job-1")["size_bytes"].as_u64().unwrap() > 0);
    assert_eq!(shell(&drill, "find disk/artifacts -name '*.safetensors'"), "");
}

#[test]
#[ignore = "needs minio"]
fn a_coordinator_that_restarts_during_an_outage_of_s3_waits_for_it() {
    let minio = Minio::start();
    let mut cluster = Cluster::start_with(minio.workdir(), "--artifacts s3://mmt/runs", "");
    cluster.ok("submit tiny.yaml");
    cluster.kill_coordinator();
    let (log, server) = (cluster.path("coordinator.log"), minio.pid());
    signal(server, SIGSTOP);
    std::thread::spawn(move || {
        let has_given_up = || std::fs::read_to_string(&log).unwrap().contains("trying again");
        until("the end of the client's own retries", || has_given_up().then_some(()));
        thaw(server);
    });
    cluster.restart_coordinator();
    assert_eq!(cluster.json("status job-1")["state"], "queued");
}
