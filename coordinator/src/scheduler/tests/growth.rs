//! Stages that take up devices as they come free.

use mmt_proto::DeviceKind::Cpu;

use super::*;
use crate::scheduler::growth::ROOM_MS;

/// A stage of eight shards on all of a worker's devices. It took a second to start, and has
/// trained for `run_ms`, at 10 steps a second.
fn training(devices: usize, run_ms: u64, total_steps: u64) -> (Cluster, JobId) {
    let mut cluster = Cluster::new(&[("a", Cpu, devices)]);
    let job = cluster.submit_at(1, &[]);
    let rank = cluster.reach("one").remove(0);
    cluster.pass_ms(1_000);
    cluster.report(&rank, progress(1, total_steps));
    cluster.pass_ms(run_ms);
    cluster.report(&rank, progress(1 + run_ms / 100, total_steps));
    (cluster, job)
}

/// How long after a worker joins the stage is told to stop, if it is within ten seconds.
fn delay_ms(cluster: &mut Cluster, devices: usize) -> Option<u64> {
    cluster.start_worker(hello("b", Cpu, devices));
    (1..=100).map(|tenths| tenths * 100).find(|_| {
        cluster.pass_ms(100);
        cluster.is_any_told_to_stop()
    })
}

#[test]
fn a_stage_grows_through_a_checkpoint() {
    let (mut cluster, job) = training(1, 10_000, 10_000);
    assert_eq!(delay_ms(&mut cluster, 3), Some(ROOM_MS));
    cluster.obey_stop(121);
    let ranks = cluster.reach("one");
    assert_eq!((ranks.len(), ranks[0].resumed_steps()), (4, vec!["121"]));
    assert_eq!(cluster.task(job, "one").restarts, 0);
}

#[test]
fn it_grows_only_when_that_pays() {
    let delay = |devices, run_ms, total_steps, more| {
        delay_ms(&mut training(devices, run_ms, total_steps).0, more)
    };
    // Only just started; nearly done; and still two shards on some rank.
    assert_eq!(delay(1, 500, 10_000, 1), Some(3_500));
    assert_eq!(delay(1, 10_000, 110, 1), None);
    assert_eq!(delay(4, 10_000, 10_000, 3), None);
}

#[test]
fn a_worker_that_comes_and_goes_causes_no_restart() {
    let (mut cluster, _) = training(1, 10_000, 10_000);
    for _ in 0..10 {
        cluster.start_worker(hello("b", Cpu, 1));
        cluster.pass_ms(ROOM_MS - 100);
        cluster.kill_worker("b");
    }
    assert!(!cluster.is_any_told_to_stop());
}

#[test]
fn free_devices_go_to_a_waiting_job_unless_its_priority_is_lower() {
    for (priority, grows) in [(1, false), (0, true)] {
        let (mut cluster, _) = training(1, 10_000, 10_000);
        cluster.submit_at(priority, &[("/seed", json!(2))]);
        assert_eq!(delay_ms(&mut cluster, 1).is_some(), grows);
    }
}
