//! Jobs, curves and workers, as JSON.

use axum::extract::{Path, RawQuery, State};
use mmt_proto::{Device, JobFilter, JobSummary, TaskStatus, WorkerStatus};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;

use super::{Reply, Shared, query};
use crate::event_loop::now_ms;
use crate::scheduler::Key;

const PAGE_JOBS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Page {
    state: String,
    /// The words of a [`JobFilter`].
    filter: String,
    /// Pages count from 0.
    page: usize,
}

/// The jobs that run come first, and then the newest.
pub async fn jobs(State(dashboard): Shared, RawQuery(text): RawQuery) -> Reply {
    let Page { state, filter, page } = query(text)?;
    let all = dashboard.summaries().await?;
    let filter = JobFilter::new(&filter);
    let is_chosen = |job: &&JobSummary| {
        (state.is_empty() || job.state().word() == state) && filter.matches(job)
    };
    let mut chosen: Vec<_> = all.iter().rev().filter(is_chosen).collect();
    chosen.sort_by_key(|job| job.state() != mmt_proto::State::Running);
    let shown = chosen.chunks(PAGE_JOBS).nth(page).unwrap_or_default();
    super::json(json!({
        "now_unix_ms": now_ms(),
        "counts": Value::from_iter(count_by_state(&all)),
        "pages": chosen.len().div_ceil(PAGE_JOBS),
        "jobs": Value::from_iter(shown.iter().copied().map(summary)),
    }))
}

/// How many jobs are in each state.
pub fn count_by_state(jobs: &[JobSummary]) -> [(&'static str, usize); 5] {
    use mmt_proto::State::{Cancelled, Failed, Queued, Running, Succeeded};
    [Running, Queued, Succeeded, Failed, Cancelled]
        .map(|state| (state.word(), jobs.iter().filter(|job| job.state() == state).count()))
}

pub async fn job(State(dashboard): Shared, Path(id): Path<String>) -> Reply {
    let id = dashboard.service.find(&id).await?;
    let job = dashboard.service.event_loop.read(move |state| state.status(id)).await?;
    let report: Value = serde_json::from_str(&job.report_json)
        .map_err(|error| Status::internal(format!("cannot read the report of {id}: {error}")))?;
    super::json(json!({
        "now_unix_ms": now_ms(),
        "submitted_unix_ms": job.submitted_unix_ms,
        "ended_unix_ms": job.ended_unix_ms,
        "report": report,
        "tasks": Value::from_iter(job.tasks.iter().map(task)),
    }))
}

pub async fn curve(State(dashboard): Shared, Path(key): Path<String>) -> Reply {
    let curve = dashboard.service.event_loop.read(|state| Ok(state.curve(&Key(key))?.into_owned()));
    super::json(curve.await?)
}

pub async fn workers(State(dashboard): Shared) -> Reply {
    let workers =
        dashboard.service.event_loop.read(|state| Ok(state.scheduler().workers())).await?;
    super::json(Value::from_iter(workers.iter().map(worker)))
}

pub async fn lost_workers(State(dashboard): Shared) -> Reply {
    let listing = dashboard.service.event_loop.read(|state| {
        let (now_ms, scheduler) = (now_ms(), state.scheduler());
        let entry = |(name, at_ms)| json!({"name": name, "seconds_ago": now_ms.saturating_sub(at_ms) / 1000});
        Ok(Value::from_iter(scheduler.lost_workers(now_ms).map(entry)))
    });
    super::json(listing.await?)
}

fn summary(job: &JobSummary) -> Value {
    json!({
        "job": job.id,
        "name": job.name,
        "state": job.state().word(),
        "reason": job.reason,
        "priority": job.priority,
        "submitted_unix_ms": job.submitted_unix_ms,
        "task": job.task,
        "step": job.step,
        "steps": job.total_steps,
        "owner": job.owner,
        "languages": job.languages,
        "bleu": job.bleu,
        "set": job.set,
        "tags": job.tags,
        "note": job.note,
    })
}

fn task(task: &TaskStatus) -> Value {
    json!({
        "name": task.name,
        "group": task.group,
        "parents": task.parents,
        "stage": task.stage,
        "curve": task.curve,
        "state": task.state().word(),
        "reason": task.reason,
        "reused": task.reused,
        "restarts": task.restarts,
        "devices": task.devices,
        "transport": task.transport,
        "straggler": task.straggler,
        "step": task.step,
        "steps": task.total_steps,
        "planned_steps": task.planned_steps,
        "seconds": task.seconds,
        "seconds_left": task.seconds_left,
        "loss": task.loss,
        "tokens_per_second": task.tokens_per_second,
        "validation": task.validation,
    })
}

fn worker(worker: &WorkerStatus) -> Value {
    let devices = Value::from_iter(worker.devices.iter().map(device));
    json!({"name": worker.name, "state": worker.state().word(), "reason": worker.reason, "devices": devices})
}

fn device(device: &Device) -> Value {
    json!({
        "name": device.name,
        "model": device.model,
        "task": device.task,
        "utilization_percent": device.utilization_percent,
        "memory_used_bytes": device.memory_used_bytes,
        "memory_total_bytes": device.memory_total_bytes,
    })
}
