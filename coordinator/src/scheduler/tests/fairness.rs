//! People of one priority share the devices.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::State;

use super::*;
use crate::scheduler::fairness::MIN_TURN_MS;

fn submit(cluster: &mut Cluster, owner: &str, seed: u32, resources: Value) -> JobId {
    let changes = [("/seed", json!(seed)), ("/resources", resources)];
    cluster.submit_as(owner, 0, Plan::new(job(&changes)).unwrap())
}

/// Lets ten minutes pass in which stage `one` trains on and never ends, and gives each job's devices.
fn settle<const N: usize>(cluster: &mut Cluster, jobs: [JobId; N]) -> [usize; N] {
    for step in 1..=600 {
        cluster.finish(|it| it.told_to_die || it.told_to_stop || !it.trains("one"));
        let firsts = cluster.processes.values().filter(|it| it.launch.rank == 0).cloned();
        for first in Vec::from_iter(firsts) {
            cluster.report(&first, progress(step, 1_000_000));
        }
        cluster.pass_ms(1_000);
    }
    jobs.map(|job| cluster.task(job, "one").devices.len())
}

#[test]
fn a_stage_on_all_devices_gives_up_half_and_later_takes_them_back() {
    let mut cluster = Cluster::new(&[("a", Cpu, 8)]);
    let first = submit(&mut cluster, "first", 1, json!({}));
    assert_eq!(cluster.reach("one").len(), 8);
    let second = submit(&mut cluster, "second", 2, json!({}));
    cluster.pass_ms(MIN_TURN_MS - 1);
    assert!(!cluster.is_any_told_to_stop());
    assert_eq!(settle(&mut cluster, [first, second]), [4, 4]);
    assert!(cluster.log(first).contains("stopping: sharing the devices with second"));

    let attempts = cluster.attempts_at("one");
    assert_eq!(settle(&mut cluster, [first, second]), [4, 4]);
    assert_eq!((cluster.attempts_at("one"), cluster.task(first, "one").restarts), (attempts, 0));
    cluster.apply(Event::Cancel(second));
    assert_eq!(settle(&mut cluster, [first]), [8]);
}

#[test]
fn many_jobs_get_no_more_than_one_and_what_is_not_wanted_goes_to_the_others() {
    let mut cluster = Cluster::new(&[("a", Cpu, 6)]);
    let many = [1, 2, 3, 4].map(|seed| submit(&mut cluster, "many", seed, json!({"max": 2})));
    assert_eq!(settle(&mut cluster, many), [2, 2, 2, 0]);
    let others = [("wide", 5, 8), ("narrow", 6, 1)]
        .map(|(owner, seed, max)| submit(&mut cluster, owner, seed, json!({"max": max})));
    let [wide, narrow] = settle(&mut cluster, others);
    let of_many: usize = settle(&mut cluster, many).iter().sum();
    assert_eq!((narrow, wide.min(of_many), wide + of_many), (1, 2, 5));
}

#[test]
fn people_take_turns_where_the_devices_cannot_be_shared() {
    for (devices, resources) in [(1, json!({})), (8, json!({"min": 8}))] {
        let mut cluster = Cluster::new(&[("a", Cpu, devices)]);
        let many = [1, 2, 3].map(|seed| submit(&mut cluster, "many", seed, resources.clone()));
        let late = submit(&mut cluster, "late", 4, resources);
        while cluster.status(late).state() != State::Succeeded {
            cluster.pass_ms(2 * MIN_TURN_MS);
            assert!(!cluster.is_any_told_to_stop());
            let running = Vec::from_iter(cluster.processes.values().map(|it| it.launch.attempt));
            cluster.finish(|it| running.contains(&it.launch.attempt));
        }
        assert_ne!(cluster.status(many[2]).state(), State::Succeeded);
    }
}

#[test]
fn a_higher_priority_shares_with_nobody() {
    let mut cluster = Cluster::new(&[("a", Cpu, 8)]);
    let high = cluster.submit_as("first", 1, Plan::new(job(&[])).unwrap());
    cluster.reach("one");
    let low = submit(&mut cluster, "second", 2, json!({}));
    assert_eq!(settle(&mut cluster, [high, low]), [8, 0]);
}
