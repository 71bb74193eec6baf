//! `/metrics`. Only running tasks have series, so that their number does not grow with the jobs.

use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use mmt_proto::{Device, WorkerState, WorkerStatus};
use mmt_spec::Metric;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::api::count_by_state;
use super::{Reply, Shared};
use crate::scheduler::Running;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
/// A gauge's name and help, and how to read it.
type Reading<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const DEVICE_GAUGES: [Reading<Device>; 4] = [
    ("device_busy", "1 if a task holds the device", |it| Some((!it.task.is_empty()).into())),
    ("device_utilization_ratio", "The share of time in which the GPU computes", |it| {
        Some(f64::from(it.utilization_percent?) / 100.0)
    }),
    ("device_memory_used_bytes", "The GPU's memory in use", |it| {
        Some(it.memory_used_bytes? as f64)
    }),
    ("device_memory_size_bytes", "The GPU's memory", |it| Some(it.memory_total_bytes? as f64)),
];

const TASK_GAUGES: [Reading<Running>; 9] = [
    ("task_step", "The last step done", |it| Some(it.status.step as f64)),
    ("task_planned_steps", "The steps planned", |it| Some(it.status.total_steps as f64)),
    ("task_remaining_seconds", "The time left", |it| Some(it.status.seconds_left? as f64)),
    ("task_loss", "The last step's weighted loss", |it| it.status.loss),
    ("task_tokens_per_second", "Target tokens, lately", |it| it.status.tokens_per_second),
    ("task_ranks", "The devices that it runs on", |it| Some(it.status.devices.len() as f64)),
    ("task_restarts", "Its restarts after a failure", |it| Some(it.status.restarts.into())),
    ("task_validation_bleu", "The last validation", |it| score(it, Metric::Bleu)),
    ("task_validation_perplexity", "The last validation", |it| score(it, Metric::Perplexity)),
];

pub async fn show(State(dashboard): Shared) -> Reply {
    let jobs = count_by_state(&dashboard.summaries().await?);
    let event_loop = &dashboard.service.event_loop;
    let read = event_loop.read(|it| Ok((it.scheduler().workers(), it.scheduler().running_tasks())));
    let (workers, tasks) = read.await?;

    let mut registry = Registry::with_prefix("mmt");
    add_counts(&mut registry, "jobs", "The jobs in each state", jobs);
    add_counts(&mut registry, "workers", "The attached workers in each state", by_state(&workers));
    let devices = workers.iter().flat_map(|worker| {
        (worker.devices.iter())
            .map(|it| (vec![("worker", worker.name.clone()), ("device", it.name.clone())], it))
    });
    add_readings(&mut registry, &DEVICE_GAUGES, devices);
    // Prometheus keeps the label `job` for itself.
    let labels = |it: &Running| {
        let values = [it.job.to_string(), it.job_name.clone(), it.status.name.clone()];
        ["job_id", "job_name", "task"].into_iter().zip(values).collect()
    };
    add_readings(&mut registry, &TASK_GAUGES, tasks.iter().map(|task| (labels(task), task)));

    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}

fn by_state(workers: &[WorkerStatus]) -> [(&'static str, usize); 5] {
    use WorkerState::{Drained, Draining, Leaving, Serving, SetAside};
    [Serving, Draining, Drained, Leaving, SetAside]
        .map(|state| (state.word(), workers.iter().filter(|it| it.state() == state).count()))
}

fn score(task: &Running, metric: Metric) -> Option<f64> {
    task.validation.as_ref().filter(|it| it.metric == metric).map(|it| it.value)
}

fn add_counts(registry: &mut Registry, name: &str, help: &str, counts: [(&str, usize); 5]) {
    let series = counts.map(|(state, count)| (vec![("state", state.into())], count as f64));
    add(registry, name, help, series.into_iter());
}

fn add_readings<'a, T: 'a>(
    registry: &mut Registry,
    readings: &[Reading<T>],
    things: impl Iterator<Item = (Labels, &'a T)> + Clone,
) {
    for (name, help, read) in readings {
        let series = things.clone().filter_map(|(labels, thing)| Some((labels, read(thing)?)));
        add(registry, name, help, series);
    }
}

fn add(
    registry: &mut Registry,
    name: &str,
    help: &str,
    series: impl Iterator<Item = (Labels, f64)>,
) {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    series.for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
    registry.register(name, help, family);
}
