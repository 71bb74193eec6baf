//! The lists of jobs and of workers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use indicatif::HumanBytes;
use mmt_proto::{Device, JobSummary, WorkerState, WorkerStatus};

use super::rows::{fraction, join};
use super::{duration, titled};

pub fn jobs(jobs: &[JobSummary], now: SystemTime) -> String {
    let has_priorities = jobs.iter().any(|job| job.priority != 0);
    let lines = jobs.iter().map(|job| {
        let submitted = UNIX_EPOCH + Duration::from_millis(job.submitted_unix_ms);
        let age = duration(now.duration_since(submitted).unwrap_or_default()) + " ago";
        let doing = match job.task.as_str() {
            "" => job.reason.clone(),
            task => {
                let task = format!("{task} {}", fraction(job.step, job.total_steps));
                join([task.trim_end().into(), job.reason.clone()])
            }
        };
        let priority = if has_priorities { job.priority.to_string() } else { String::new() };
        [job.id.clone(), job.name.clone(), job.state().word().into(), priority, age, doing]
    });
    titled(["JOB", "NAME", "STATE", "PRIORITY", "SUBMITTED", ""], lines)
}

pub fn workers(workers: &[WorkerStatus]) -> String {
    let lines = workers.iter().flat_map(|worker| {
        worker.devices.iter().map(|device| {
            let task = match (worker.state(), device.task.as_str()) {
                (WorkerState::Serving, "") => "free".into(),
                (WorkerState::Serving, task) => task.into(),
                (state, "") => state.word().into(),
                (state, task) => format!("{task} ({})", state.word()),
            };
            [&worker.name, &device.name, &device.model, &task, &usage(device)].map(String::from)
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
