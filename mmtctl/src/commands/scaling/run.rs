//! One run of the job, on a cluster of its own, since a cluster would reuse a result that it has.

use std::path::Path;
use std::time::{Duration, Instant};

use mmt_proto::{
    DownloadRequest, Empty, JobRef, JobStatus, JobsClient, LogsRequest, State, SubmitRequest,
};
use mmt_spec::{Plan, StepMetrics, files};
use serde::Serialize;

use crate::client::report;
use crate::failure::{Failure, Result};
use crate::local::{Cluster, StateFolder};
use crate::terminal::{note, one_line};

const POLL_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default, Serialize)]
pub struct Run {
    /// How many it started with.
    pub ranks: usize,
    /// The model of each device of the machine.
    #[serde(skip)]
    pub devices: Vec<String>,
    pub transport: String,
    /// These two are the means over the second half of the steps.
    pub ms_per_step: Option<f64>,
    pub tokens_per_second: Option<f64>,
    pub weights_sha256: Option<String>,
    pub kill: Option<Kill>,
    pub failure: Option<String>,
}

#[derive(Serialize)]
pub struct Kill {
    pub step: u64,
    /// How long it took until training was past that step again.
    pub recovery_seconds: Option<f64>,
    #[serde(skip)]
    pub at: Instant,
}

/// Kills one of the stage's workers once it has reached the step `kill_at`.
pub async fn train(
    plan: &Plan,
    folder: &Path,
    workers: usize,
    kill_at: Option<u64>,
) -> Result<Run> {
    let state = tempfile::tempdir_in(folder).map_err(Failure::cannot("make a state folder"))?;
    let mut cluster = Cluster::start(StateFolder::new(state.path().into())).await?;
    cluster.add_workers(workers, plan).await?;
    let mut jobs = cluster.jobs();
    let listed = jobs.workers(Empty {}).await?.into_inner().workers;
    let devices = listed.into_iter().flat_map(|worker| worker.devices).map(|it| it.model).collect();
    let ranks = plan.job().resources.max.unwrap_or(1);
    let mut run = Run { ranks, devices, ..Run::default() };

    let job_json = serde_json::to_string(plan.job()).map_err(Failure::cannot("send the job"))?;
    let job = jobs.submit(SubmitRequest { job_json, ..Default::default() }).await?.into_inner();
    let status = follow(&mut cluster, &job, kill_at, &mut run).await?;
    let stage = status.tasks.iter().find(|task| !task.stage.is_empty());
    let restarts = stage.map_or(0, |stage| stage.restarts);
    if status.state() == State::Succeeded {
        run.weights_sha256 = report(&status)?.stages.pop().and_then(|stage| stage.weights_sha256);
    }
    run.failure = match (status.state(), kill_at, restarts) {
        (State::Succeeded, None, 0) | (State::Succeeded, Some(_), 1..) => None,
        (State::Succeeded, None, _) => Some("it restarted, though nothing was killed".into()),
        (State::Succeeded, ..) => Some("it ended before the kill; give it more steps".into()),
        _ => Some(status.reason.clone()),
    };
    if run.failure.is_some() {
        show_log(&mut jobs, &job).await?;
    } else if kill_at.is_none() {
        let steps = steps(&mut jobs, &job).await?;
        let late = &steps[steps.len() / 2..];
        let seconds: f64 = late.iter().map(|step| step.seconds).sum();
        let tokens: u64 = late.iter().map(|step| step.target_tokens).sum();
        run.ms_per_step = Some(1e3 * seconds / late.len() as f64);
        run.tokens_per_second = Some(tokens as f64 / seconds);
    }
    Ok(run)
}

/// Gives the job's last status.
async fn follow(
    cluster: &mut Cluster,
    job: &JobRef,
    kill_at: Option<u64>,
    run: &mut Run,
) -> Result<JobStatus> {
    let mut jobs = cluster.jobs();
    loop {
        cluster.check()?;
        let status = jobs.status(job.clone()).await?.into_inner();
        for stage in status.tasks.iter().filter(|task| !task.stage.is_empty()) {
            if stage.transport.len() > run.transport.len() {
                run.transport.clone_from(&stage.transport);
            }
            let victim = stage.devices.last().and_then(|device| device.split_once('/'));
            match (&mut run.kill, victim) {
                (None, Some((worker, _))) if kill_at.is_some_and(|step| stage.step >= step) => {
                    cluster.kill_worker(worker);
                    let (step, at) = (stage.step, Instant::now());
                    run.kill = Some(Kill { step, recovery_seconds: None, at });
                }
                (Some(kill), _) if stage.restarts > 0 && stage.step > kill.step => {
                    kill.recovery_seconds.get_or_insert(kill.at.elapsed().as_secs_f64());
                }
                _ => {}
            }
        }
        if status.state().has_ended() {
            return Ok(status);
        }
        tokio::time::sleep(POLL_PAUSE).await;
    }
}

async fn steps(jobs: &mut JobsClient, job: &JobRef) -> Result<Vec<StepMetrics>> {
    let request = DownloadRequest { job: job.id.clone(), ..Default::default() };
    let (mut chunks, mut lines) = (jobs.download(request).await?.into_inner(), Vec::new());
    while let Some(chunk) = chunks.message().await? {
        if chunk.path == files::METRICS {
            lines.extend(chunk.data);
        }
    }
    let steps = serde_json::Deserializer::from_slice(&lines).into_iter();
    steps.collect::<serde_json::Result<_>>().map_err(Failure::cannot("read the job's metrics"))
}

/// The log goes with the state folder, and it has NCCL's reasons.
async fn show_log(jobs: &mut JobsClient, job: &JobRef) -> Result {
    let request = LogsRequest { job: job.id.clone(), ..Default::default() };
    let mut lines = jobs.logs(request).await?.into_inner();
    while let Some(line) = lines.message().await? {
        note(one_line(&format!("  [{}] {}", line.task, line.text)));
    }
    Ok(())
}
