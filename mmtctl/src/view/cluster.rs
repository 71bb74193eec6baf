//! The lists of jobs and of workers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use console::truncate_str;
use indicatif::HumanBytes;
use mmt_proto::{Device, JobSummary, WorkerState, WorkerStatus};
use mmt_spec::ADMINISTRATOR;

use super::rows::{fraction, join};
use super::{duration, titled};
use crate::terminal::one_line;

/// `status JOB` shows the whole of a longer note or list of `--set` values.
const MAX_CELL_WIDTH: usize = 60;

pub fn jobs(jobs: &[JobSummary], now: SystemTime) -> String {
    let has_priorities = jobs.iter().any(|job| job.priority != 0);
    let has_owners = jobs.iter().any(|job| job.owner != ADMINISTRATOR);
    let short = |text: &str| truncate_str(&one_line(text), MAX_CELL_WIDTH, "…").into_owned();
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
        let owner = if has_owners { job.owner.clone() } else { String::new() };
        let (state, bleu) =
            (job.state().word().into(), join(job.bleu.map(|it| format!("{it:.2}"))));
        let (languages, tags) = (job.languages.join(","), job.tags.join(","));
        let (id, name, set, note) =
            (job.id.clone(), job.name.clone(), short(&job.set.join(" ")), short(&job.note));
        [id, name, state, owner, languages, bleu, priority, age, tags, set, note, doing]
    });
    let titles = [
        "JOB",
        "NAME",
        "STATE",
        "OWNER",
        "LANGUAGES",
        "BLEU",
        "PRIORITY",
        "SUBMITTED",
        "TAGS",
        "SET",
        "NOTE",
        "",
    ];
    titled(titles, lines)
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
