//! Nodes and ranks that fall silent, and those that are only slow.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal::SIGSTOP;

use super::drill::{Drill, resumptions, stat, thaw, workdir_on};
use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has, signal, until};
use crate::network::Network;

/// `node1` goes `away` in the middle of the stage, and is `back` while `node0` carries on alone.
fn lose_a_node(drill: &Drill, away: impl FnOnce(u32), back: impl FnOnce()) {
    let old_rank = drill.hold_midway();
    drill.freeze_after(0, 30);
    away(old_rank);
    let new_rank = drill.frozen_rank(0);
    assert_has(&drill.log(), "worker node1 was lost");

    back();
    drill.wait_for_end(old_rank);
    until("the node's return", || drill.ok("workers").contains("node1").then_some(()));
    thaw(new_rank);
    assert_eq!(resumptions(&drill.finish())[0], 20);
    drill.ok("submit tiny.yaml --wait --set resources.min=2 --set seed=2");
}

#[test]
fn a_frozen_node_is_given_up_and_rejoins() {
    let drill = Drill::new();
    lose_a_node(&drill, |_| signal(drill.worker(1), SIGSTOP), || thaw(drill.worker(1)));
}

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn a_node_that_is_cut_off_is_given_up_and_rejoins() {
    let network = Network::new();
    let mut cluster = Cluster::start_with(workdir_on(network.host()), "--insecure", "");
    let far = network.host();
    cluster.add_worker(1, 1);
    cluster.add_worker_by(far.wrap(&cluster.worker_command(1, 1)));
    let away = |rank| {
        far.cut_off();
        thaw(rank);
    };
    lose_a_node(&Drill(cluster), away, || far.reconnect());
}

#[test]
fn a_hung_rank_is_killed_and_its_stage_restarted() {
    let drill = Drill::with(Workdir::new(), "", "--hang-timeout 4");
    drill.wait_for_end(drill.hold_midway());
    let log = drill.finish();
    assert_has(&log, "no rank made progress");
    assert_eq!(resumptions(&log), [20]);
}

#[test]
fn so_is_a_rank_that_loops_while_busy() {
    let drill = Drill::with(Workdir::new(), "", "--hang-timeout 2");
    drill.arm(1, "finetune", "spin", "step", 31);
    drill.submit("");
    let log = drill.finish();
    assert_has(&log, "no rank made progress");
    assert_eq!(resumptions(&log), [20]);
}

fn cpu_ticks(pid: u32) -> u64 {
    stat(pid)[11..13].iter().map(|field| field.parse::<u64>().unwrap()).sum()
}

/// Lets a node have a sliver of the processor now and then, for longer than both timeouts.
fn starve(worker: u32, rank: u32) {
    for _ in 0..12 {
        signal(rank, SIGSTOP);
        sleep(Duration::from_millis(400));
        signal(worker, SIGSTOP);
        sleep(Duration::from_millis(100));
        let before = cpu_ticks(rank);
        thaw(worker);
        thaw(rank);
        until("the rank's work", || (cpu_ticks(rank) > before).then_some(()));
    }
}

fn impatient(workers: usize) -> Drill {
    let mut cluster = Cluster::start_with(Workdir::new(), "--worker-timeout 4", "--hang-timeout 4");
    (0..workers).for_each(|_| cluster.add_worker(1, 1));
    Drill(cluster)
}

/// Meanwhile rank 1 has its share done, and waits with no progress of its own.
#[test]
fn a_long_validation_on_a_busy_node_is_no_hang() {
    let drill = impatient(2);
    drill.arm(0, "finetune", "freeze", "infer", 1);
    drill.ok(r#"submit tiny.yaml --set data.valid=[{"format":"synthetic","dialogues":1000}]
        --set stages.finetune.validate={"data":"valid","metric":"bleu","beam":2}"#);
    let (busy, waiting) = (drill.frozen_rank(0), drill.rank(1).unwrap());
    until("rank 1 to wait", || {
        let before = cpu_ticks(waiting);
        sleep(Duration::from_millis(200));
        (cpu_ticks(waiting) == before).then_some(())
    });
    starve(drill.worker(0), busy);
    assert!(!drill.log().contains("validation:"), "the validation was too short to tell");
    drill.ok("wait job-1");
    assert_eq!(drill.log().matches("[finetune] started").count(), 1, "{}", drill.log());
}

#[test]
fn nor_is_a_long_data_task() {
    let drill = impatient(1);
    drill.ok("submit tiny.yaml --set data.pairs.0.dialogues=1000000");
    drill.wait_for_log("[vocabulary] started");
    let rank = drill.wait_for("its rank", || drill.rank(0));
    starve(drill.worker(0), rank);
    assert_eq!(drill.rank(0), Some(rank), "{}", drill.log());
    assert!(!drill.log().contains("progress"), "{}", drill.log());
}
