//! A worker that computes nothing, and reports as often as a real one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use mmt_proto::rank_report::Body;
use mmt_proto::worker_message::Body::{Heartbeat, Hello, Report};
use mmt_proto::{
    Checkpoint, Connection, Device, Empty, Finished, Launch, PROTOCOL_VERSION, Progress,
    RankReport, WorkerMessage, coordinator_message,
};
use mmt_spec::{Length, StepMetrics, TaskKind};
use tokio::sync::mpsc::{self, Sender};
use tokio::time::MissedTickBehavior;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{IntervalStream, ReceiverStream};

pub const DEVICES: usize = 4;
pub const ENDLESS_STEPS: u64 = 1_000_000_000;
const STEP_TIME: Duration = Duration::from_millis(100);
const STEPS_PER_LINE: u64 = 50;
const STEPS_PER_CHECKPOINT: u64 = 300;
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

pub static ATTACHED: AtomicUsize = AtomicUsize::new(0);
pub static REPORTS: AtomicUsize = AtomicUsize::new(0);

pub async fn run(connection: Connection, number: usize) -> Result<()> {
    let device = |index| Device { name: format!("cpu:{index}"), ..Device::default() };
    let hello = Hello(mmt_proto::Hello {
        protocol_version: PROTOCOL_VERSION,
        name: format!("node{number}"),
        devices: (0..DEVICES).map(device).collect(),
        ..Default::default()
    });
    let (reporter, reports) = mpsc::channel(DEVICES);
    let heartbeats = IntervalStream::new(tokio::time::interval(HEARTBEAT_INTERVAL));
    let rest =
        ReceiverStream::new(reports).map(Report).merge(heartbeats.map(|_| Heartbeat(Empty {})));
    let messages =
        tokio_stream::once(hello).chain(rest).map(|body| WorkerMessage { body: Some(body) });
    let mut orders = connection.cluster().attach(messages).await?.into_inner();
    ATTACHED.fetch_add(1, Relaxed);
    while let Ok(Some(order)) = orders.message().await {
        if let Some(coordinator_message::Body::Launch(launch)) = order.body {
            tokio::spawn(play_rank(*launch, reporter.clone()));
        }
    }
    ATTACHED.fetch_sub(1, Relaxed);
    Ok(())
}

async fn play_rank(launch: Launch, reporter: Sender<RankReport>) -> Result<()> {
    let Launch { attempt, rank, work, checkpoints, .. } = launch;
    let report = async |body| {
        REPORTS.fetch_add(1, Relaxed);
        reporter.send(RankReport { attempt, rank, body: Some(body) }).await
    };
    let kind: TaskKind = serde_json::from_str(&work.unwrap_or_default().kind_json)?;
    if kind.train().is_none_or(|train| train.length != Length::Steps(ENDLESS_STEPS)) {
        let finished = Finished { digest: "the same".into(), outcome_json: "{}".into() };
        return Ok(report(Body::Finished(finished)).await?);
    }
    let mut steps = tokio::time::interval(STEP_TIME);
    steps.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for step in (1..).take_while(|_| rank == 0) {
        steps.tick().await;
        let (total_steps, loss, tokens_per_second) = (ENDLESS_STEPS, Some(2.5), Some(1e5));
        let losses = [("sent".into(), 2.5)].into();
        let metrics = StepMetrics { step, loss: 2.5, losses, ..StepMetrics::default() };
        let steps_json = vec![serde_json::to_string(&metrics)?];
        let progress = Progress { step, total_steps, loss, tokens_per_second, steps_json };
        report(Body::Progress(progress)).await?;
        // Real stages do not keep in step with each other.
        if (step + attempt) % STEPS_PER_LINE == 0 {
            report(Body::Log(format!("a line about step {step}"))).await?;
        }
        if (step + attempt) % STEPS_PER_CHECKPOINT == 0 {
            let folder = format!("{checkpoints}/{step}");
            report(Body::Checkpoint(Checkpoint { step, folder })).await?;
        }
    }
    Ok(())
}
