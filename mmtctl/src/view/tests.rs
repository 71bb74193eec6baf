use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use insta::assert_snapshot;
use mmt_proto::{Device, JobStatus, State, TaskStatus, WorkerStatus};
use mmt_spec::{Overrides, Report, Sample, Scores};

use super::*;
use crate::terminal::own_name;

fn task(name: &str, state: State) -> TaskStatus {
    TaskStatus { name: name.into(), state: state.into(), ..TaskStatus::default() }
}

fn stage(name: &str, state: State, step: u64) -> TaskStatus {
    TaskStatus { stage: name.into(), step, total_steps: 400, loss: Some(1.25), ..task(name, state) }
}

fn running() -> JobStatus {
    let finetune = TaskStatus {
        devices: vec!["a/cpu:0".into(), "b/cpu:0".into()],
        tokens_per_second: Some(12_345.6),
        validation: "bleu 41.20 at step 100".into(),
        restarts: 1,
        reason: "rank 1 was killed".into(),
        ..stage("finetune", State::Running, 120)
    };
    JobStatus {
        id: "job-7".into(),
        name: "chat".into(),
        state: State::Running.into(),
        tasks: vec![
            task("vocabulary", State::Succeeded),
            task("corpus:chat", State::Succeeded),
            TaskStatus { reused: true, ..stage("pretrain", State::Succeeded, 400) },
            finetune,
            task("evaluate", State::Queued),
        ],
        ..JobStatus::default()
    }
}

#[test]
fn a_running_job() {
    assert_snapshot!(status(&running(), &Report::default()));
}

#[test]
fn a_finished_job() {
    let job =
        JobStatus { state: State::Succeeded.into(), ended_unix_ms: Some(3_725_000), ..running() };
    let sample = Sample {
        context: vec!["Where's my\u{1b}[2J lamp?".into()],
        source: "It is here.".into(),
        translation: "Sie ist hier.".into(),
        reference: "Sie ist da.".into(),
    };
    let scores =
        Scores { bleu: 41.256, chrf: 60.0, ter: 45.5, samples: vec![sample], ..Scores::default() };
    let report = Report { scores: [("test".into(), scores)].into(), ..Report::default() };
    let next = try_model(Path::new("my run"), &report).replace(&own_name(), "mmtctl");
    assert_snapshot!(format!("{}\n\n{next}", summary(&job, &report)));
}

#[test]
fn a_cluster() {
    let waiting = JobStatus {
        id: "job-10".into(),
        name: "large".into(),
        reason: "waits its turn behind job-7".into(),
        submitted_unix_ms: 180_000,
        ..JobStatus::default()
    };
    let gpu = Device {
        name: "cuda:0".into(),
        model: "a GPU".into(),
        memory_total_bytes: Some(80 << 30),
        memory_used_bytes: Some(3 << 30),
        utilization_percent: Some(97),
        task: "job-7/finetune".into(),
        ..Device::default()
    };
    let cpu = Device { name: "cpu:0".into(), model: "2 threads".into(), ..Device::default() };
    let nodes = [("a", gpu), ("b", cpu)]
        .map(|(name, device)| WorkerStatus { name: name.into(), devices: vec![device] });
    let now = UNIX_EPOCH + Duration::from_secs(185);
    assert_snapshot!(format!("{}\n\n{}", jobs(&[running(), waiting], now), workers(&nodes)));
}

#[test]
fn the_plan_of_the_quick_start() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../configs/quickstart.yaml");
    assert_snapshot!(plan(&mmt_spec::load(&path, &Overrides::default()).unwrap()));
}
