//! What `gc` removes, and what it must not.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::State;

use super::*;

#[test]
fn only_what_nothing_refers_to_goes_unasked() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    let job = cluster.submit(&[]);
    let rank = cluster.reach("one").remove(0);
    cluster.report(&rank, rank.checkpoint(10));
    let unfinished = format!("{}/20", rank.launch.checkpoints);
    let foreign = "tasks/key/another-1-1/output/file";
    cluster.files.extend([format!("{unfinished}/file"), foreign.into(), "tasks/notes".into()]);
    assert!(cluster.gc(&[], false).is_empty());

    cluster.apply(Event::Cancel(job));
    assert_eq!(cluster.gc(&[], false), [unfinished]);
    cluster.resume(job);
    assert_eq!(cluster.reach("one")[0].resumed_steps(), ["10"]);
    cluster.finish_all();
    assert!(cluster.gc(&[], false).is_empty());
    cluster.gc(&[job], false);
    assert_eq!(cluster.files_left(), [foreign, "tasks/notes"]);
}

#[test]
fn a_discarded_job_leaves_what_another_shares() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    let first = cluster.submit(&[]);
    cluster.finish_all();
    let other_chat = [("/data/chat/0/seed", json!(3))];
    cluster.submit(&other_chat);
    cluster.finish_all();
    let foreseen = cluster.gc(&[first], true);
    assert!(cluster.gc(&[], false).is_empty());
    assert_eq!(cluster.gc(&[first], false), foreseen);

    let jobs = [cluster.submit(&other_chat), cluster.submit(&[])];
    cluster.finish_all();
    assert_eq!(jobs.map(|job| cluster.status(job).state()), [State::Succeeded; 2]);
    assert_eq!((cluster.attempts_at("one"), cluster.attempts_at("two")), (1, 3));
}

#[test]
fn a_job_that_starts_over_keeps_what_it_will_find_again() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    cluster.submit(&[]);
    let rank = cluster.reach("two").remove(0);
    cluster.report(&rank, rank.checkpoint(10));
    cluster.apply(Event::Damaged { folder: rank.launch.inputs["vocabulary"].clone() });
    cluster.gc(&[], false);
    assert_eq!(cluster.reach("two")[0].resumed_steps(), ["10"]);
    assert_eq!(cluster.attempts_at("one"), 1);
}

#[test]
fn an_output_that_was_finished_behind_the_stores_back_stays_with_its_job() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    let job = cluster.submit(&[]);
    let output = cluster.reach("one").remove(0).launch.output;
    cluster.apply(Event::Cancel(job));
    cluster.files.insert(format!("{output}/model"));
    assert_eq!(cluster.gc(&[], true).len(), 1);
    cluster.files.insert(format!("{output}/{}", mmt_artifacts::Manifest::FILE_NAME));
    assert!(cluster.gc(&[], false).is_empty());
    cluster.gc(&[job], false);
    assert!(cluster.files_left().is_empty());
}
