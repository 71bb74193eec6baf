//! What the status says of a stage's ranks.

use mmt_proto::DeviceKind::Cuda;

use super::*;

/// The straggler among ranks that share eight shards, and compute for so long in a step.
fn straggler(busy_seconds: &[f64]) -> String {
    let mut cluster = Cluster::new(&[("a", Cuda, busy_seconds.len())]);
    let job = cluster.submit(&[]);
    let seconds = busy_seconds.iter().copied().fold(0.0, f64::max) + 0.1;
    for (rank, &busy) in cluster.reach("one").iter().zip(busy_seconds) {
        cluster.report(rank, timing(seconds, busy));
    }
    cluster.task(job, "one").straggler
}

#[test]
fn a_slow_rank_is_named_but_not_one_with_more_shards() {
    assert_eq!(
        straggler(&[0.2, 0.2, 0.5, 0.21]),
        "rank 2 on a/cuda:2 keeps the others waiting: it computes for 500 ms a step, and they \
         for 200 ms"
    );
    assert!(straggler(&[0.4, 0.2]).starts_with("rank 0"));
    assert!(straggler(&[0.2, 0.2, 0.2, 0.2, 0.4, 0.4, 0.41, 0.4]).starts_with("rank 6"));
    for even in [&[0.2, 0.21, 0.22, 0.2][..], &[0.2, 0.3, 0.3], &[0.5], &[0.2, f64::NAN]] {
        assert_eq!(straggler(even), "", "{even:?}");
    }
}

#[test]
fn the_transports_and_a_lost_worker_are_named() {
    let mut cluster = Cluster::new(&[("a", Cuda, 2), ("b", Cuda, 1)]);
    let job = cluster.submit(&[]);
    let ranks = cluster.reach("one");
    for (rank, transport) in ranks.iter().zip(["NVLink", "NVLink, sockets", "sockets"]) {
        cluster.report(rank, Body::Transport(transport.into()));
    }
    assert_eq!(cluster.job_report(job).stages[0].transport.as_deref(), Some("NVLink, sockets"));

    let lost = Failed { peer: Some(2), ..Failed::new(Cause::LostPeer, "a remote error") };
    cluster.report(&ranks[0], Body::Failed(lost));
    let log = cluster.log(job);
    assert!(log.contains("the ranks exchange gradients over NVLink, sockets\n"), "{log}");
    assert!(log.contains("rank 0 on a/cuda:0 failed: lost worker b: a remote error"), "{log}");
}
