//! Tasks that several jobs need.

use mmt_proto::DeviceKind::Cpu;
use mmt_proto::State;

use super::*;

fn reused(cluster: &Cluster, job: JobId) -> Vec<String> {
    cluster.status(job).tasks.into_iter().filter(|task| task.reused).map(|task| task.name).collect()
}

#[test]
fn new_data_for_the_last_stage_leaves_the_first_alone() {
    let mut cluster = Cluster::new(&[("a", Cpu, 2)]);
    let first = cluster.submit(&[]);
    cluster.finish_all();
    let second = cluster.submit(&[("/data/chat/0/seed", json!(3))]);
    cluster.finish_all();
    assert_eq!(cluster.status(second).state(), State::Succeeded);
    assert!(reused(&cluster, first).is_empty());
    assert_eq!(cluster.attempts_at("two"), 2);
    assert_eq!(reused(&cluster, second), ["vocabulary", "corpus:news", "one"]);
    let stages = |job| cluster.job_report(job).stages;
    assert_eq!(stages(first)[0].weights_sha256, stages(second)[0].weights_sha256);
    assert_ne!(stages(first)[1].weights_sha256, stages(second)[1].weights_sha256);
}

#[test]
fn a_running_task_goes_on_while_any_job_needs_it() {
    let mut cluster = Cluster::new(&[("a", Cpu, 2)]);
    let narrow = [("/resources", json!({"max": 1}))];
    let (first, second) = (cluster.submit(&narrow), cluster.submit(&narrow));
    assert_eq!(cluster.reach("one").len(), 1);
    assert_eq!(cluster.task(second, "one").state(), State::Running);
    cluster.apply(Event::Cancel(first));
    cluster.finish_all();
    assert_eq!(cluster.status(first).state(), State::Cancelled);
    assert_eq!(cluster.status(second).state(), State::Succeeded);
    assert_eq!(cluster.attempts_at("one"), 1);
    cluster.apply(Event::Cancel(second));
    assert_eq!(cluster.status(second).state(), State::Succeeded);
}

#[test]
fn a_shared_task_takes_the_priority_and_resources_of_its_highest_job() {
    let mut cluster = Cluster::new(&[("a", Cpu, 4)]);
    let low = cluster.submit(&[("/resources", json!({"max": 3}))]);
    cluster.reach("one");
    let high = cluster.submit_at(9, &[("/resources", json!({"max": 2}))]);
    cluster.reach("one");
    cluster.obey_stop(30);
    assert_eq!(cluster.reach("one").len(), 2);
    assert!(cluster.log(low).contains("[one] stopping: shrinking to the resources of job-2"));

    let middle = cluster.submit_at(5, &[("/seed", json!(2)), ("/resources", json!({"min": 3}))]);
    cluster.reach("one");
    assert!(!cluster.is_any_told_to_stop());
    assert_eq!(cluster.status(middle).reason, "one: waits for 3 cpu devices, with 2 free");
    cluster.apply(Event::Cancel(high));
    cluster.obey_stop(40);
    assert_eq!(cluster.task(middle, "one").devices.len(), 4);
    assert_eq!(cluster.task(low, "one").step, 40);
}

#[test]
fn the_chunks_of_a_translation_spread_over_the_free_devices() {
    let mut cluster = Cluster::new(&[("a", Cpu, 2), ("b", Cpu, 3)]);
    let mut data = serde_json::to_value(job(&[]).data).unwrap();
    data["mono"] = json!([{"translate": "chat", "with": "one"}]);
    let job = cluster.submit(&[("/data", data), ("/stages/1/losses/sent/data", json!("mono"))]);
    cluster.finish(|process| !matches!(process.kind(), TaskKind::Translate(_)));
    assert_eq!(cluster.processes.len(), 5);
    assert_eq!(cluster.task(job, "translate:mono:8").group, "translate:mono");
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
}

#[test]
fn a_cancelled_stage_is_killed_and_a_later_job_resumes_it() {
    let mut cluster = Cluster::new(&[("a", Cpu, 2)]);
    let first = cluster.submit(&[]);
    let ranks = cluster.reach("one");
    cluster.report(&ranks[0], ranks[0].checkpoint(40));
    cluster.apply(Event::Cancel(first));
    let second = cluster.submit(&[]);
    assert!(cluster.processes.values().all(|process| process.told_to_die));
    assert_eq!(cluster.scheduler().workers()[0].devices[0].task, "stopping");
    assert_eq!(
        cluster.reach("one")[0].launch.resume,
        [format!("{}/40", ranks[0].launch.checkpoints)]
    );
    assert_eq!(cluster.task(second, "one").step, 40);
}

#[test]
fn a_damaged_input_is_computed_again() {
    let mut cluster = Cluster::new(&[("a", Cpu, 1)]);
    let job = cluster.submit(&[]);
    let rank = cluster.reach("two").remove(0);
    let damaged_inputs = vec![rank.launch.inputs["model"].clone()];
    cluster.report(
        &rank,
        Body::Failed(Failed { damaged_inputs, ..Failed::new(Cause::Transient, "") }),
    );
    assert_eq!(cluster.task(job, "one").state(), State::Running);
    assert_ne!(cluster.reach("two")[0].launch.inputs["model"], rank.launch.inputs["model"]);
    cluster.finish_all();
    assert_eq!(cluster.status(job).state(), State::Succeeded);
    assert_eq!(cluster.launched.len(), cluster.status(job).tasks.len() + 2);
}

#[test]
fn finished_tasks_and_ended_jobs_outlive_the_coordinator() {
    let mut cluster = Cluster::new(&[("a", Cpu, 8)]);
    let first = cluster.submit(&[]);
    cluster.finish_all();
    let before = cluster.status(first);
    cluster.restart();
    cluster.attach_all();
    cluster.pass_ms(1_000);
    assert_eq!(cluster.status(first), before);
    assert_eq!(cluster.state.store.submission("0").unwrap(), Some(first));
    let second = cluster.submit(&[]);
    cluster.finish_all();
    assert_eq!(cluster.status(second).state(), State::Succeeded);
    assert_eq!((cluster.attempts_at("one"), cluster.attempts_at("two")), (1, 1));
}
