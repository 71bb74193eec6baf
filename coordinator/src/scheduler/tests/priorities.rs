//! Jobs that go first, and take devices from others.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::State;

use super::*;
use crate::scheduler::stop::STOP_MS;

fn other(seed: u32, resources: Value) -> [(&'static str, Value); 2] {
    [("/seed", json!(seed)), ("/resources", resources)]
}

#[test]
fn a_higher_priority_preempts_through_a_checkpoint() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1), ("b", Cpu, 1)]);
    let low = cluster.submit(&[]);
    cluster.reach("one");
    let equal = cluster.submit(&other(2, json!({})));
    assert!(!cluster.is_any_told_to_stop());
    let high = cluster.submit_at(1, &other(3, json!({})));
    assert_eq!(cluster.status(high).reason, "fingerprint:news: waits for other tasks to stop");
    cluster.obey_stop(37);
    assert_eq!(cluster.reach("one").len(), 2);
    assert_eq!(cluster.task(high, "one").devices.len(), 2);
    assert!(cluster.status(low).reason.starts_with("one: preempted by job-3; waits for 1 cpu"));
    assert_eq!(cluster.status(equal).reason, "fingerprint:news: waits its turn behind job-1");

    cluster.finish(|process| process.launch.resume.is_empty());
    assert_eq!(cluster.status(high).state(), State::Succeeded);
    assert_eq!(cluster.reach("one")[0].resumed_steps(), ["37"]);
    assert_eq!((cluster.task(low, "one").restarts, cluster.attempts_at("one")), (0, 3));
}

#[test]
fn only_as_many_stages_are_stopped_as_are_needed_and_the_lowest_first() {
    let mut cluster = Cluster::new(&[("a", Cpu, 4)]);
    let jobs = [(1, 1), (2, 0), (3, 0), (4, 2)].map(|(seed, priority)| {
        let job = cluster.submit_at(priority, &other(seed, json!({"max": 1})));
        cluster.reach("one");
        job
    });
    let states = |cluster: &Cluster| jobs.map(|job| cluster.status(job).state().word());
    cluster.submit_at(5, &other(5, json!({"max": 2})));
    cluster.obey_stop(10);
    assert_eq!(states(&cluster), ["running", "running", "queued", "running"]);
    cluster.reach("one");
    cluster.obey_stop(10);
    assert_eq!(states(&cluster), ["running", "queued", "queued", "running"]);
    assert_eq!(cluster.reach("one").len(), 4);
    assert!(!cluster.is_any_told_to_stop());
}

#[test]
fn nothing_is_stopped_for_a_stage_that_still_could_not_start() {
    let mut cluster = Cluster::new(&[("a", Cpu, 3)]);
    for (seed, priority) in [(1, 9), (2, 0)] {
        cluster.submit_at(priority, &other(seed, json!({"max": 1})));
        cluster.reach("one");
    }
    let wide = cluster.submit_at(5, &other(3, json!({"min": 3})));
    cluster.reach("one");
    assert_eq!(cluster.status(wide).reason, "one: waits for 3 cpu devices, with 1 free");
    assert!(!cluster.is_any_told_to_stop());
}

#[test]
fn a_stop_is_repeated_after_a_restart_and_then_enforced() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    let low = cluster.submit(&[]);
    cluster.reach("one");
    let high = cluster.submit_at(1, &other(2, json!({})));
    cluster.processes.values_mut().for_each(|process| process.told_to_stop = false);
    cluster.restart();
    cluster.attach_all();
    cluster.pass_ms(STOP_MS - 1);
    assert!(cluster.processes.values().all(|p| p.told_to_stop && !p.told_to_die));
    cluster.pass_ms(1);
    cluster.reach("one");
    assert_eq!(cluster.task(high, "one").state(), State::Running);
    assert!(cluster.log(low).contains("it did not stop in time, and is killed"));
    assert_eq!(cluster.task(low, "one").restarts, 0);
}

#[test]
fn a_stage_that_finishes_instead_of_stopping_is_done() {
    let mut cluster = Cluster::new(&[("a", Cpu, 2)]);
    let low = cluster.submit(&[]);
    let ranks = cluster.reach("one");
    cluster.submit_at(1, &other(2, json!({})));
    cluster.report(&ranks[1], failed(Cause::LostPeer, "lost a peer"));
    cluster.report(&ranks[0], ranks[0].finished());
    assert_eq!(cluster.task(low, "one").state(), State::Succeeded);
}
