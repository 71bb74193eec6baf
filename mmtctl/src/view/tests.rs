use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use insta::assert_snapshot;
use mmt_proto::{Device, JobStatus, JobSummary, State, TaskStatus, WorkerState, WorkerStatus};
use mmt_spec::{
    DataReport, Dropped, Metric, Overlap, Overrides, PointReport, Report, RoundReport, Sample,
    Scores, UnseenScores,
};

use super::*;
use crate::terminal::own_name;

fn task(name: &str, state: State) -> TaskStatus {
    TaskStatus { name: name.into(), state: state.into(), ..TaskStatus::default() }
}

fn stage(name: &str, state: State, step: u64) -> TaskStatus {
    TaskStatus { stage: name.into(), step, total_steps: 400, loss: Some(1.25), ..task(name, state) }
}

fn of_group(group: &str, task: TaskStatus) -> TaskStatus {
    TaskStatus { group: group.into(), ..task }
}

fn running() -> JobStatus {
    let finetune = TaskStatus {
        devices: vec!["a/cpu:0".into(), "b/cpu:0".into()],
        transport: "TCP".into(),
        tokens_per_second: Some(12_345.6),
        validation: "bleu 41.20 at step 100".into(),
        seconds_left: Some(65),
        loss_trend: vec![8.0, 5.0, 3.0, 2.0, 1.0, 1.25],
        restarts: 1,
        reason: "rank 1 was killed".into(),
        ..stage("finetune", State::Running, 120)
    };
    JobStatus {
        id: "job-7".into(),
        name: "chat".into(),
        state: State::Running.into(),
        tasks: vec![
            of_group("data", task("vocabulary", State::Succeeded)),
            of_group("data", task("corpus:chat", State::Succeeded)),
            TaskStatus { reused: true, ..stage("pretrain", State::Succeeded, 400) },
            finetune,
            TaskStatus { reason: "waits for finetune".into(), ..task("evaluate", State::Queued) },
        ],
        ..JobStatus::default()
    }
}

#[test]
fn columns_line_up_in_any_script() {
    let rows = [["你好", "", "a\nb"], ["x", "", ""], ["plain", "", "c"]];
    assert_eq!(table(rows.map(|row| row.map(String::from))), "你好   a b\nx\nplain  c");
}

#[test]
fn a_running_job() {
    assert_snapshot!(status(&running(), &Report::default()));
}

#[test]
fn a_sweep_and_its_data() {
    let mut job = running();
    job.tasks.truncate(3);
    let states = [State::Succeeded, State::Failed, State::Running];
    job.tasks.extend(states.into_iter().zip(1..).map(|(state, point)| {
        of_group("round 1", stage(&format!("finetune#1.{point}"), state, 120))
    }));
    let point = |point: usize, state, value| {
        let label = format!("ud.weight=0.{point}");
        PointReport { point, label, state, value, ..PointReport::default() }
    };
    let ranking = vec![
        point(1, mmt_spec::State::Succeeded, Some(41.256)),
        point(2, mmt_spec::State::Failed, None),
        point(3, mmt_spec::State::Running, None),
    ];
    let dropped = Dropped { duplicate: 2, ..Dropped::default() };
    let overlap = |training: &str, same_text| {
        let (held_out, training) = ("test".into(), training.into());
        Overlap { held_out, training, turns: 9, same_text, same_pair: 0 }
    };
    let report = Report {
        data: [("chat".into(), DataReport { dialogues: 5, turns: 40, tokens: 900, dropped })]
            .into(),
        overlap: vec![overlap("chat", 3), overlap("news", 0)],
        sweep: vec![RoundReport {
            stage: "finetune".into(),
            metric: Metric::Bleu,
            decided: false,
            ranking,
        }],
        ..Report::default()
    };
    assert_snapshot!(status(&job, &report));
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
    let unseen =
        UnseenScores { turns: 7, out_of: 9, bleu: Some(30.5), chrf: Some(51.0), ter: Some(58.25) };
    let scores = Scores {
        bleu: 41.256,
        chrf: 60.0,
        ter: 45.5,
        unseen: Some(unseen),
        samples: vec![sample],
        ..Scores::default()
    };
    let report = Report { scores: [("test".into(), scores)].into(), ..Report::default() };
    let next = try_model(Path::new("my run"), &report).replace(&own_name(), "mmtctl");
    assert_snapshot!(format!("{}\n\n{next}", summary(&job, &report)));
}

#[test]
fn a_cluster() {
    let training = JobSummary {
        id: "job-7".into(),
        name: "chat".into(),
        state: State::Running.into(),
        priority: 5,
        task: "finetune".into(),
        step: 120,
        total_steps: 400,
        ..JobSummary::default()
    };
    let waiting = JobSummary {
        id: "job-10".into(),
        name: "large".into(),
        reason: "waits its turn behind job-7".into(),
        submitted_unix_ms: 180_000,
        ..JobSummary::default()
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
    let nodes = [
        ("a", WorkerState::Draining, gpu),
        ("b", WorkerState::Serving, cpu.clone()),
        ("c", WorkerState::SetAside, cpu),
    ]
    .map(|(name, state, device)| WorkerStatus {
        name: name.into(),
        devices: vec![device],
        state: state.into(),
        reason: String::new(),
    });
    let now = UNIX_EPOCH + Duration::from_secs(185);
    assert_snapshot!(format!("{}\n\n{}", jobs(&[training, waiting], now), workers(&nodes)));
}

#[test]
fn the_plan_of_the_quick_start() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../configs/quickstart.yaml");
    assert_snapshot!(plan(&mmt_spec::load(&path, &Overrides::default()).unwrap()));
}
