//! Workers that cannot see the artifacts or read their task, and storage that is down.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::{State, WorkerState};

use super::*;
use crate::scheduler::availability::ASIDE_MS;
use crate::scheduler::failures::{MAX_FAILURES, MAX_STORAGE_BACK_OFF_MS};

/// A job in its second stage, with one rank, on the first of the workers.
fn training(workers: &[&str]) -> (Cluster, JobId, Process) {
    let mut cluster = Cluster::new(&workers.iter().map(|&name| (name, Cpu, 1)).collect::<Vec<_>>());
    let job = cluster.submit(&[("/resources", json!({"max": 1}))]);
    let rank = cluster.reach("two").remove(0);
    (cluster, job, rank)
}

fn states(cluster: &Cluster) -> Vec<WorkerState> {
    cluster.scheduler().workers().iter().map(|worker| worker.state()).collect()
}

fn say(cluster: &mut Cluster, worker: &str, reason: &str) {
    cluster.apply(Event::Unavailable { worker: worker.into(), reason: reason.into() });
}

#[test]
fn even_the_last_worker_is_set_aside_until_it_sees_the_artifacts() {
    let (mut cluster, job, rank) = training(&["a"]);
    cluster.report(&rank, failed(Cause::NoAccess, "not mounted"));
    assert!(cluster.status(job).reason.ends_with("; worker a is set aside: not mounted"));
    assert_eq!(cluster.scheduler().workers()[0].reason, "not mounted");
    say(&mut cluster, "a", "still not mounted");
    cluster.pass_ms(10 * ASIDE_MS);
    assert_eq!((cluster.status(job).state(), cluster.attempts_at("two")), (State::Queued, 1));

    say(&mut cluster, "a", "");
    cluster.finish_all();
    assert_eq!((cluster.status(job).state(), cluster.attempts_at("one")), (State::Succeeded, 1));
}

#[test]
fn a_task_moves_off_a_worker_that_cannot_see_the_artifacts_and_says_why() {
    let (mut cluster, job, rank) = training(&["a", "b"]);
    cluster.report(&rank, failed(Cause::NoAccess, "not mounted"));
    // It has never said that it is unavailable, so this is no news.
    say(&mut cluster, "a", "");
    let status = cluster.task(job, "two");
    assert_eq!(status.devices, ["b/cpu:0"]);
    assert_eq!(status.reason, "worker a is set aside: not mounted");
    assert_eq!(states(&cluster), [WorkerState::SetAside, WorkerState::Serving]);
}

#[test]
fn an_output_that_is_lost_again_and_again_sets_its_writer_aside_and_then_fails_the_job() {
    let (mut cluster, job, _) = training(&["a"]);
    for losses in 1..=MAX_FAILURES {
        let rank = cluster.reach("two").remove(0);
        let damaged_inputs = vec![rank.launch.inputs["model"].clone()];
        let failure = Failed { damaged_inputs, ..Failed::new(Cause::Transient, "gone") };
        cluster.report(&rank, Body::Failed(failure));
        let is_aside = states(&cluster) == [WorkerState::SetAside];
        assert_eq!(is_aside, (2..MAX_FAILURES).contains(&losses));
        cluster.pass_ms(ASIDE_MS);
    }
    assert!(cluster.status(job).reason.starts_with("one: its output was gone or damaged 5 times"));
}

#[test]
fn an_unknown_task_goes_to_a_worker_that_understands_it() {
    let (mut cluster, job, rank) = training(&["a", "b"]);
    cluster.report(&rank, failed(Cause::UnknownTask, "unknown field"));
    assert_eq!(cluster.task(job, "two").devices, ["b/cpu:0"]);
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
}

#[test]
fn a_task_that_no_worker_understands_fails_only_its_own_job() {
    let (mut cluster, job, _) = training(&["a", "b"]);
    for _ in 0..2 {
        let rank = cluster.reach("two").remove(0);
        cluster.report(&rank, failed(Cause::UnknownTask, "unknown field"));
    }
    let status = cluster.status(job);
    assert_eq!((status.state(), status.reason.as_str()), (State::Failed, "two: unknown field"));
    assert_eq!(states(&cluster), [WorkerState::Serving; 2]);
    let again = cluster.submit(&[]);
    cluster.finish_all();
    assert!(!cluster.task(again, "two").reused);
    assert_eq!(cluster.status(again).state(), State::Succeeded);
}

#[test]
fn storage_that_is_down_is_waited_out() {
    let (mut cluster, job, _) = training(&["a"]);
    for _ in 0..4 * MAX_FAILURES {
        let rank = cluster.reach("two").remove(0);
        cluster.report(&rank, failed(Cause::StorageDown, "no space left"));
        assert_eq!(cluster.status(job).reason, "two: pauses before another attempt: no space left");
        cluster.pass_ms(MAX_STORAGE_BACK_OFF_MS);
    }
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
}
