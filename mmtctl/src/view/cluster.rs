//! The lists of jobs and of workers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use indicatif::HumanBytes;
use mmt_proto::{Device, JobStatus, State, WorkerStatus};

use super::rows::rows;
use super::{duration, titled};

pub fn jobs(jobs: &[JobStatus], now: SystemTime) -> String {
    let lines = jobs.iter().map(|job| {
        let submitted = UNIX_EPOCH + Duration::from_millis(job.submitted_unix_ms);
        let age = duration(now.duration_since(submitted).unwrap_or_default());
        let running = rows(job).into_iter().find(|row| row.state == State::Running);
        let doing =
            running.map_or(job.reason.clone(), |row| format!("{} {}", row.name, row.count()));
        [job.id.clone(), job.name.clone(), job.state().word().into(), format!("{age} ago"), doing]
    });
    titled(["JOB", "NAME", "STATE", "SUBMITTED", ""], lines)
}

pub fn workers(workers: &[WorkerStatus]) -> String {
    let lines = workers.iter().flat_map(|worker| {
        worker.devices.iter().map(|device| {
            let task = if device.task.is_empty() { "free" } else { &device.task };
            [&worker.name, &device.name, &device.model, task, &usage(device)].map(String::from)
        })
    });
    titled(["WORKER", "DEVICE", "MODEL", "TASK", ""], lines)
}

fn usage(device: &Device) -> String {
    let busy = device.utilization_percent.map(|percent| format!("{percent}% busy"));
    let memory = (device.memory_used_bytes.zip(device.memory_total_bytes))
        .map(|(used, total)| format!("{} of {}", HumanBytes(used), HumanBytes(total)));
    [busy, memory].into_iter().flatten().collect::<Vec<_>>().join(", ")
}
