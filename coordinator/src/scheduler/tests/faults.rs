//! Ranks, workers and coordinators that fail.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::State;

use super::*;
use crate::scheduler::failures::{LOST_PEER_MS, MAX_FAILURES};

/// A job in its first stage, with a rank on each of two workers.
fn training() -> (Cluster, JobId, Vec<Process>) {
    let mut cluster = Cluster::new(&[("a", Cpu, 1), ("b", Cpu, 1)]);
    let job = cluster.submit(&[]);
    let ranks = cluster.reach("one");
    (cluster, job, ranks)
}

#[test]
fn a_stage_resumes_on_the_workers_that_are_left() {
    let (mut cluster, job, ranks) = training();
    for step in [10, 20, 30] {
        cluster.report(&ranks[0], ranks[0].checkpoint(step));
    }
    cluster.kill_worker("a");
    let again = cluster.reach("one");
    assert_eq!((again.len(), again[0].resumed_steps()), (1, vec!["30", "20"]));
    assert!(cluster.was_removed(&format!("{}/10", ranks[0].launch.checkpoints)));
    let status = cluster.task(job, "one");
    assert_eq!((status.restarts, status.reason.as_str()), (1, "worker a was lost"));

    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
    assert!(cluster.was_removed(&again[0].launch.resume[0]));
    assert!(cluster.was_removed(&again[0].launch.checkpoints));
    assert!(!cluster.was_removed(&again[0].launch.output));
}

#[test]
fn a_stuck_rank_holds_up_nothing_and_is_not_listened_to() {
    let (mut cluster, job, ranks) = training();
    cluster.report(&ranks[1], failed(Cause::Crash, "killed"));
    cluster.pass_ms(10_000);
    let before = cluster.status(job);
    assert_eq!(cluster.task(job, "one").devices, ["b/cpu:0"]);
    for late in [progress(99, 100), ranks[0].checkpoint(99), ranks[0].finished()] {
        cluster.report(&ranks[0], late);
    }
    assert_eq!(cluster.status(job), before);
    assert_eq!(cluster.scheduler().workers()[0].devices[0].task, "");
}

#[test]
fn the_cause_outranks_its_echo() {
    let (mut cluster, job, ranks) = training();
    cluster.report(&ranks[0], failed(Cause::LostPeer, "lost a peer"));
    cluster.pass_ms(LOST_PEER_MS - 1);
    assert!(cluster.processes.values().all(|process| !process.told_to_die));
    cluster.report(&ranks[1], failed(Cause::Permanent, "the loss is NaN"));
    let status = cluster.status(job);
    assert_eq!((status.state(), status.reason.as_str()), (State::Failed, "one: the loss is NaN"));
    assert!(!status.bad_input);
    assert_eq!(cluster.task(job, "two").state(), State::Cancelled);
    assert_eq!(cluster.attempts_at("one"), 1);
}

#[test]
fn an_echo_delays_the_kill_only_until_its_cause_is_known() {
    for has_cause in [true, false] {
        let mut cluster = Cluster::new(&[("a", Cpu, 3)]);
        let job = cluster.submit(&[]);
        let ranks = cluster.reach("one");
        cluster.report(&ranks[0], failed(Cause::LostPeer, "lost a peer"));
        if has_cause {
            cluster.report(&ranks[1], failed(Cause::Crash, "signal 9"));
        } else {
            cluster.pass_ms(LOST_PEER_MS);
        }
        assert!(cluster.processes.values().all(|process| process.told_to_die));
        assert_eq!(cluster.reach("one").len(), 3);
        let reason = if has_cause { "signal 9" } else { "lost a peer" };
        assert_eq!(cluster.task(job, "one").reason, reason);
    }
}

#[test]
fn a_stage_is_restarted_only_when_all_its_ranks_stall() {
    let (mut cluster, job, ranks) = training();
    for (rank, secs) in [(0, 120), (0, 0), (1, 120)] {
        cluster.report(&ranks[rank], Body::StalledSecs(secs));
        assert!(cluster.processes.values().all(|process| !process.told_to_die));
    }
    cluster.report(&ranks[0], Body::StalledSecs(120));
    assert_eq!(cluster.reach("one").len(), 2);
    assert!(cluster.task(job, "one").reason.starts_with("no rank made progress for 120 seconds"));
}

#[test]
fn a_damaged_checkpoint_is_passed_over_at_no_cost() {
    let (mut cluster, job, ranks) = training();
    [10, 20].into_iter().for_each(|step| cluster.report(&ranks[0], ranks[0].checkpoint(step)));
    cluster.kill_worker("b");
    let rank = cluster.reach("one").remove(0);
    let damaged_inputs = rank.launch.resume[..1].into();
    let failure = Failed { damaged_inputs, ..Failed::new(Cause::Transient, "a wrong checksum") };
    cluster.report(&rank, Body::Failed(failure));
    assert_eq!(cluster.reach("one")[0].resumed_steps(), ["10"]);
    assert_eq!(cluster.task(job, "one").restarts, 1);
    assert!(cluster.log(job).contains("passing over the checkpoint at step 20: a wrong checksum"));
}

#[test]
fn a_failed_job_resumes_from_its_checkpoint() {
    let (mut cluster, job, ranks) = training();
    cluster.report(&ranks[0], ranks[0].checkpoint(10));
    cluster.report(&ranks[1], failed(Cause::Permanent, "out of memory"));
    cluster.restart();
    cluster.attach_all();
    cluster.pass_ms(1_000);
    let attempts = cluster.launched.len();
    cluster.resume(job);
    assert_eq!(cluster.reach("one")[0].resumed_steps(), ["10"]);
    assert_eq!(cluster.launched.len(), attempts + 1);
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
    assert_eq!(cluster.state.summaries().unwrap().len(), 1);
}

#[test]
fn a_job_that_failed_on_its_data_reads_it_anew() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    let job = cluster.submit(&[]);
    cluster.finish(|process| process.kind().is_fingerprint());
    let rank = cluster.processes.values().next().unwrap().clone();
    cluster.report(&rank, failed(Cause::BadInput, "line 3 is no turn"));
    cluster.resume(job);
    assert!(cluster.launched.last().unwrap().kind().is_fingerprint());
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
}

#[test]
fn bad_data_fails_the_job_at_once_and_before_any_training() {
    let mut cluster = Cluster::new(&[("a", Cpu, 4)]);
    let job = cluster.submit(&[]);
    let is_chat = |p: &Process| matches!(p.kind(), TaskKind::Corpus(task) if task.name == "chat");
    cluster.finish(|process| !is_chat(process));
    let rank = cluster.processes.values().next().unwrap().clone();
    cluster.report(&rank, failed(Cause::BadInput, "line 3: \u{1b}[2J is no turn"));
    let status = cluster.status(job);
    assert_eq!(status.reason, "corpus:chat: line 3: \u{fffd}[2J is no turn");
    assert!(status.state() == State::Failed && status.bad_input);
    assert_eq!(cluster.attempts_at("one"), 0);
}

/// Fails the running stage, and gives the time until it runs again.
fn fail_and_wait_ms(cluster: &mut Cluster) -> u64 {
    let rank = cluster.reach("one").remove(0);
    cluster.report(&rank, failed(Cause::Transient, "disk full"));
    let start_ms = cluster.now_ms;
    while cluster.reach("one").is_empty() && cluster.now_ms < start_ms + 60_000 {
        cluster.pass_ms(100);
    }
    cluster.now_ms - start_ms
}

#[test]
fn retries_back_off_up_to_a_limit_that_progress_resets() {
    let (mut cluster, job, _) = training();
    for step in [10, 20] {
        let waits_ms: Vec<_> = (1..MAX_FAILURES).map(|_| fail_and_wait_ms(&mut cluster)).collect();
        assert_eq!(waits_ms, [0, 1_000, 2_000, 4_000]);
        let rank = cluster.reach("one").remove(0);
        cluster.report(&rank, rank.checkpoint(step));
    }
    for _ in 0..MAX_FAILURES {
        // The same step again is no progress.
        let rank = cluster.reach("one").remove(0);
        cluster.report(&rank, rank.checkpoint(20));
        fail_and_wait_ms(&mut cluster);
    }
    let status = cluster.status(job);
    assert_eq!(status.reason, "one: disk full (failed 5 times in a row)");
    assert!(status.state() == State::Failed && !status.bad_input);
}

#[test]
fn a_new_job_does_not_inherit_a_cancelled_ones_failures() {
    let (mut cluster, first, _) = training();
    (1..MAX_FAILURES).for_each(|_| _ = fail_and_wait_ms(&mut cluster));
    cluster.apply(Event::Cancel(first));
    let second = cluster.submit(&[]);
    assert_eq!(fail_and_wait_ms(&mut cluster), 0);
    assert_eq!(cluster.task(second, "one").restarts, 1);
}

#[test]
fn only_an_attempts_own_folders_become_checkpoints() {
    let (mut cluster, _, ranks) = training();
    let folder = ranks[0].launch.inputs["vocabulary"].clone();
    cluster.report(&ranks[0], Body::Checkpoint(Checkpoint { step: 5, folder }));
    cluster.kill_worker("b");
    assert!(cluster.reach("one")[0].launch.resume.is_empty());
}

#[test]
fn training_goes_on_through_a_restart_of_the_coordinator() {
    let (mut cluster, job, ranks) = training();
    cluster.restart();
    cluster.report(&ranks[0], ranks[0].finished());
    cluster.pass_ms(PATIENCE_MS - 1);
    cluster.attach_all();
    cluster.pass_ms(60_000);
    assert!(cluster.processes.values().all(|process| !process.told_to_die));
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
    assert_eq!(cluster.attempts_at("one"), 1);
}

#[test]
fn a_worker_that_is_not_back_after_a_restart_is_lost() {
    for comes_back_empty in [false, true] {
        let (mut cluster, job, ranks) = training();
        cluster.report(&ranks[0], ranks[0].checkpoint(10));
        cluster.restart();
        cluster.kill_worker("a");
        cluster.attach_all();
        if comes_back_empty {
            cluster.start_worker(hello("a", Cpu, 1));
        }
        cluster.pass_ms(if comes_back_empty { 1_000 } else { PATIENCE_MS });
        assert_eq!(cluster.reach("one")[0].resumed_steps(), ["10"]);
        assert_eq!(cluster.task(job, "one").reason, "worker a was lost");
    }
}

#[test]
fn a_worker_that_was_cut_off_stops_its_old_rank_and_rejoins() {
    let (mut cluster, job, ranks) = training();
    cluster.cut_off("a");
    cluster.report(&ranks[1], killed());
    cluster.attach("a");
    cluster.pass_ms(1_000);
    assert_eq!(cluster.task(job, "one").devices, ["b/cpu:0"]);
    assert!(cluster.processes[&("a".into(), 0)].told_to_die);
    assert_eq!(cluster.reach("two").len(), 2);
}

#[test]
fn a_store_from_a_backup_uses_no_number_of_an_attempt_that_a_worker_still_holds() {
    let mut cluster = Cluster::new(&[]);
    let ranks = vec![HeldRank { attempt: 70, rank: 0, device: 0 }];
    cluster.workers.insert("a".into(), hello("a", Cpu, 2));
    cluster.apply(Event::Attach(Hello { ranks, ..hello("a", Cpu, 2) }));
    cluster.submit(&[]);
    assert_eq!(cluster.launched[0].launch.attempt, 71);
}
