//! Which devices a task gets, and why it waits.

use mmt_proto::DeviceKind::{Cpu, Cuda};
use mmt_proto::State;

use super::*;

#[test]
fn a_stage_takes_one_node_if_it_can_and_else_the_fewest() {
    let workers_for = |max: usize| {
        let mut cluster =
            Cluster::new(&[("a", Cpu, 1), ("b", Cpu, 4), ("c", Cpu, 2), ("d", Cpu, 3)]);
        cluster.submit(&[("/resources", json!({"max": max}))]);
        cluster.reach("one").iter().map(|rank| rank.worker.clone()).collect::<String>()
    };
    let placed = [1, 2, 3, 4, 5, 6, 7, 100].map(workers_for);
    assert_eq!(placed, ["a", "cc", "ddd", "bbbb", "bbbba", "bbbbcc", "bbbbddd", "bbbbddda"]);
}

#[test]
fn training_takes_the_gpus_and_keeps_to_them() {
    let mut cluster = Cluster::new(&[("cpus", Cpu, 4), ("gpus", Cuda, 2)]);
    let job = cluster.submit(&[]);
    cluster.reach("one");
    assert_eq!(cluster.task(job, "one").devices, ["gpus/cuda:0", "gpus/cuda:1"]);
    assert_eq!(cluster.launched.iter().filter(|process| process.worker == "gpus").count(), 1);
    assert_eq!(cluster.scheduler().workers()[1].devices[1].task, "job-1/one");

    cluster.kill_worker("gpus");
    assert!(cluster.status(job).reason.contains(" was lost; the job needs cuda"));
    assert!(cluster.processes.is_empty());
    cluster.start_worker(hello("others", Cuda, 8));
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
}

#[test]
fn a_job_that_began_on_cpus_stays_there() {
    let mut cluster = Cluster::new(&[("cpus", Cpu, 1)]);
    let job = cluster.submit(&[]);
    cluster.reach("one");
    cluster.start_worker(hello("gpus", Cuda, 8));
    cluster.pass_ms(1_000);
    cluster.reach("two");
    assert_eq!(cluster.task(job, "two").devices, ["cpus/cpu:0"]);
}

#[test]
fn a_job_that_cannot_run_says_why() {
    let reason = |workers: &[Hello], resources: Value| {
        let mut cluster = Cluster::new(&[]);
        workers.iter().for_each(|hello| cluster.start_worker(hello.clone()));
        cluster.pass_ms(1_000);
        let job = cluster.submit(&[("/resources", resources)]);
        cluster.finish_all();
        let status = cluster.status(job);
        assert_eq!(status.state(), State::Queued);
        status.reason
    };
    let cpus = [hello("a", Cpu, 2)];
    let no_gpu = [Hello { cuda_build: true, ..hello("a", Cpu, 2) }];
    assert!(reason(&[], json!({})).ends_with("no worker is attached; start one with mmt-worker"));
    assert_eq!(reason(&cpus, json!({"min": 3})), "one: needs 3 cpu devices, and the cluster has 2");
    assert_eq!(
        reason(&no_gpu, json!({"device": "cuda"})),
        "needs 1 cuda device, and the cluster has 0"
    );
    assert_eq!(
        reason(&cpus, json!({"device": "cuda"})),
        "the job needs cuda, and every worker is a CPU build; \
         build with `cargo install --path . --features cuda`"
    );
}

#[test]
fn a_stage_does_not_start_narrow_beside_a_short_task() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1), ("b", Cpu, 1)]);
    let mut first = serde_json::to_value(&job(&[]).stages[0]).unwrap();
    first["evaluate"] = json!({"data": "news"});
    let job = cluster.submit(&[("/stages/0", first)]);
    assert_eq!(cluster.reach("one").len(), 2);
    cluster.finish(|process| process.trains("one"));
    assert_eq!(cluster.task(job, "two").reason, "waits for devices that are about to come free");
    assert_eq!(cluster.reach("two").len(), 2);
}

#[test]
fn a_stage_waits_a_moment_for_workers_that_start_together() {
    let mut cluster = Cluster::new(&[]);
    cluster.submit(&[]);
    cluster.start_worker(hello("a", Cpu, 1));
    assert!(cluster.reach("one").is_empty());
    cluster.pass_ms(100);
    cluster.start_worker(hello("b", Cpu, 1));
    cluster.pass_ms(500);
    assert_eq!(cluster.reach("one").len(), 2);
}

#[test]
fn later_jobs_do_not_starve_a_wide_one() {
    let mut cluster = Cluster::new(&[("a", Cpu, 2)]);
    cluster.submit(&[("/resources", json!({"max": 1}))]);
    let wide = cluster.submit(&[("/seed", json!(2)), ("/resources", json!({"min": 2}))]);
    cluster.reach("one");
    let late = cluster.submit(&[("/seed", json!(3))]);
    assert_eq!(cluster.status(wide).reason, "one: waits for 2 cpu devices, with 1 free");
    assert_eq!(cluster.status(late).reason, "fingerprint:news: waits its turn behind job-2");
}

#[test]
fn a_job_keeps_its_devices_from_one_stage_to_the_next() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1), ("b", Cpu, 1)]);
    let first = cluster.submit(&[]);
    cluster.reach("one");
    cluster.submit(&[("/seed", json!(2))]);
    let ranks = cluster.reach("one");
    cluster.report(&ranks[1], ranks[1].finished());
    assert_eq!(cluster.processes.len(), 1);
    cluster.report(&ranks[0], ranks[0].finished());
    assert_eq!(cluster.task(first, "two").devices.len(), 2);
}

#[test]
fn contacts_go_to_every_rank_once_all_are_known() {
    let mut cluster = Cluster::new(&[("a", Cuda, 2), ("b", Cuda, 1)]);
    cluster.submit(&[]);
    let ranks = cluster.reach("one");
    for (rank, contact) in [(2, ""), (0, "nccl id"), (1, "")] {
        assert!(cluster.processes.values().all(|process| process.contacts.is_none()));
        cluster.report(&ranks[rank], Body::Contact(contact.into()));
    }
    for process in cluster.processes.values() {
        assert_eq!(process.contacts.as_deref().unwrap(), ["nccl id", "", ""]);
        assert_eq!(process.launch.secret, ranks[0].launch.secret);
    }
    assert_ne!(cluster.launched[0].launch.secret, ranks[0].launch.secret);
}
