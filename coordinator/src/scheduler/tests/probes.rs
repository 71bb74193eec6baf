//! The probes of `mmtctl doctor`.

use mmt_proto::DeviceKind::{Cpu, Cuda};
use mmt_proto::ProbeKind::{AllReduce, Node};

use super::*;
use crate::scheduler::probes::PROBE_MS;

fn probing() -> (Cluster, Vec<Process>) {
    let mut cluster = Cluster::new(&[("a", Cpu, 1), ("b", Cpu, 1)]);
    assert!(cluster.probe(AllReduce, &["a/cpu:0", "b/cpu:0"]));
    let ranks = cluster.processes.values().cloned().collect();
    (cluster, ranks)
}

#[test]
fn a_probe_holds_its_devices_and_leaves_nothing_behind() {
    let (mut cluster, ranks) = probing();
    cluster.submit(&[]);
    assert_eq!(cluster.launched.len(), 1);
    assert_eq!(cluster.scheduler().workers()[0].devices[0].task, "doctor");
    for rank in &ranks {
        cluster.report(rank, Body::Contact(rank.worker.clone()));
        cluster.report(rank, Body::Transport("TCP".into()));
    }
    assert!(cluster.processes.values().all(|rank| rank.contacts.as_deref().unwrap() == ["a", "b"]));

    let outcome = r#"{"checks":[],"speed":2.0}"#;
    let outcome_json = format!(r#"{{"probe": {outcome}}}"#);
    cluster.report(&ranks[0], Body::Finished(Finished { outcome_json, digest: String::new() }));
    assert!(cluster.gc(&[], false).is_empty() && cluster.probed.is_empty());
    cluster.report(&ranks[1], Body::Finished(Finished::default()));
    let (outcome_json, transport) = (outcome.into(), "TCP".into());
    assert_eq!(cluster.probed, [ProbeReply { outcome_json, transport, failure: String::new() }]);
    assert!(cluster.files_left().is_empty() && cluster.launched.len() > 1);
}

#[test]
fn a_probe_that_fails_or_hangs_says_why_once_its_ranks_are_gone() {
    let failure = |disturb: &dyn Fn(&mut Cluster, &[Process])| {
        let (mut cluster, ranks) = probing();
        disturb(&mut cluster, &ranks);
        assert_eq!(cluster.probed.is_empty(), !cluster.processes.is_empty());
        cluster.finish(|process| process.told_to_die);
        cluster.probed.remove(0).failure
    };
    assert_eq!(failure(&|cluster, _| cluster.pass_ms(PROBE_MS)), "no answer in 240 seconds");
    assert_eq!(failure(&|cluster, _| cluster.kill_worker("b")), "b/cpu:0: its worker was lost");
    let account = failure(&|cluster, ranks| {
        cluster.report(&ranks[0], failed(Cause::LostPeer, "rank 1 closed the connection"));
        cluster.report(&ranks[1], Body::Log("NCCL WARN no route".into()));
        cluster.report(&ranks[1], failed(Cause::Transient, "NCCL failed"));
    });
    assert_eq!(account, "b/cpu:0: NCCL failed; NCCL WARN no route");
}

#[test]
fn it_takes_only_free_devices_of_one_kind_even_on_a_drained_worker() {
    let mut cluster = Cluster::new(&[("a", Cpu, 2), ("b", Cuda, 1)]);
    cluster.apply(Event::Drain { worker: "a".into() });
    for devices in [&[][..], &["a"], &["c/cpu:0"], &["a/cpu:0"; 2], &["a/cpu:0", "b/cuda:0"]] {
        assert!(!cluster.probe(AllReduce, devices), "{devices:?}");
    }
    assert!(!cluster.probe(Node, &["a/cpu:0", "a/cpu:1"]));
    assert!(cluster.probe(Node, &["a/cpu:0"]) && !cluster.probe(Node, &["a/cpu:0"]));

    cluster.restart();
    cluster.attach_all();
    assert!(cluster.processes.values().all(|process| process.told_to_die));
}
