//! Workers that are drained, that leave, or that keep failing.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::{State, WorkerState};

use super::*;
use crate::scheduler::availability::{ASIDE_MS, MAX_WORKER_FAILURES};
use crate::scheduler::failures::MAX_FAILURES;

fn training(workers: &[&str]) -> (Cluster, JobId) {
    let mut cluster = Cluster::new(&workers.iter().map(|&name| (name, Cpu, 1)).collect::<Vec<_>>());
    let job = cluster.submit(&[]);
    cluster.reach("one");
    (cluster, job)
}

fn state_of_a(cluster: &Cluster) -> WorkerState {
    cluster.scheduler().workers()[0].state()
}

fn fail_on_a(cluster: &mut Cluster, times: u32) {
    for _ in 0..times {
        let rank = cluster.reach("one").into_iter().find(|rank| rank.worker == "a").unwrap();
        cluster.report(&rank, failed(Cause::Crash, "a bad device"));
        cluster.reach("one");
        cluster.pass_ms(10_000);
    }
}

#[test]
fn a_drained_worker_stays_empty_until_it_is_reinstated() {
    let (mut cluster, job) = training(&["a", "b"]);
    cluster.apply(Event::Drain { worker: "a".into() });
    assert_eq!(state_of_a(&cluster), WorkerState::Draining);
    cluster.obey_stop(12);
    assert_eq!(cluster.task(job, "one").devices, ["b/cpu:0"]);

    cluster.restart();
    cluster.kill_worker("b");
    cluster.attach_all();
    cluster.pass_ms(PATIENCE_MS);
    assert_eq!(state_of_a(&cluster), WorkerState::Drained);
    assert!(cluster.status(job).reason.contains("has 0, with 1 more out of service"));
    cluster.apply(Event::Reinstate { worker: "a".into() });
    assert_eq!(cluster.reach("one")[0].resumed_steps(), ["12"]);
}

#[test]
fn a_task_without_checkpoints_outlasts_a_drain_but_not_a_departure() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    cluster.submit(&[]);
    cluster.apply(Event::Drain { worker: "a".into() });
    assert!(!cluster.is_any_told_to_stop());
    cluster.apply(Event::Leaving { worker: "a".into() });
    assert!(cluster.is_any_told_to_stop());
}

#[test]
fn a_departure_is_no_failure() {
    let (mut cluster, job) = training(&["a", "b"]);
    cluster.apply(Event::Leaving { worker: "a".into() });
    cluster.obey_stop(12);
    assert_eq!(state_of_a(&cluster), WorkerState::Leaving);
    cluster.kill_worker("a");
    let status = cluster.task(job, "one");
    assert_eq!((status.devices, status.step, status.restarts), (vec!["b/cpu:0".into()], 12, 0));
}

#[test]
fn a_worker_that_keeps_failing_is_set_aside_for_a_while() {
    let (mut cluster, job) = training(&["a", "b"]);
    fail_on_a(&mut cluster, MAX_WORKER_FAILURES - 1);
    let rank = cluster.reach("one").remove(0);
    cluster.report(&rank, rank.checkpoint(10));
    fail_on_a(&mut cluster, MAX_WORKER_FAILURES - 1);
    assert_eq!(state_of_a(&cluster), WorkerState::Serving);
    fail_on_a(&mut cluster, 1);
    assert_eq!(state_of_a(&cluster), WorkerState::SetAside);
    assert_eq!(cluster.task(job, "one").devices, ["b/cpu:0"]);
    cluster.pass_ms(ASIDE_MS);
    assert_eq!(cluster.reach("two").len(), 2);
}

#[test]
fn a_retry_goes_to_another_worker_if_one_is_free() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1), ("b", Cpu, 1)]);
    let job = cluster.submit(&[("/resources", json!({"max": 1}))]);
    fail_on_a(&mut cluster, 1);
    assert_eq!(cluster.task(job, "one").devices, ["b/cpu:0"]);
}

#[test]
fn a_job_that_fails_everywhere_leaves_no_worker_set_aside() {
    let (mut cluster, job) = training(&["a", "b"]);
    fail_on_a(&mut cluster, MAX_WORKER_FAILURES);
    for _ in MAX_WORKER_FAILURES..MAX_FAILURES {
        let rank = cluster.reach("one").remove(0);
        cluster.report(&rank, failed(Cause::Crash, "here too"));
        cluster.pass_ms(10_000);
    }
    assert_eq!(cluster.status(job).state(), State::Failed);
    assert_eq!(state_of_a(&cluster), WorkerState::Serving);
}

#[test]
fn the_last_worker_is_never_set_aside() {
    let (mut cluster, _) = training(&["a"]);
    fail_on_a(&mut cluster, MAX_FAILURES - 1);
    assert_eq!(state_of_a(&cluster), WorkerState::Serving);
}
