//! A job's tasks as the rows that users see: one for each group, and one for each other task.

use std::collections::HashSet;
use std::time::Duration;

use indicatif::HumanCount;
use mmt_proto::{JobStatus, State, TaskStatus};

use super::{counted, duration};
use crate::terminal::one_line;

/// How many devices, or running tasks of a group, a row names.
const MAX_NAMES: usize = 3;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Clone, Default, PartialEq)]
pub struct Row {
    pub name: String,
    pub is_group: bool,
    pub state: State,
    pub reused: bool,
    pub done: u64,
    /// It is 0 if the total is unknown.
    pub total: u64,
    pub left: String,
    /// The latest loss, followed by its sparkline.
    pub loss: String,
    pub speed: String,
    pub validation: String,
    /// The devices of a task, with their transport and any straggler, or the tasks of a group that run.
    pub activity: String,
    pub restarts: String,
    /// Why it waits or failed.
    pub reason: String,
}

pub fn rows(job: &JobStatus) -> Vec<Row> {
    let mut seen = HashSet::new();
    let row = |task: &TaskStatus| match task.group.as_str() {
        "" => Some(task_row(task)),
        group => seen.insert(group.to_owned()).then(|| group_row(job, group)),
    };
    job.tasks.iter().filter_map(row).collect()
}

fn group_row(job: &JobStatus, group: &str) -> Row {
    let tasks: Vec<_> = job.tasks.iter().filter(|task| task.group == group).collect();
    let in_state = |state| tasks.iter().filter(move |task| task.state() == state);
    let count = |state| in_state(state).count();
    let (done, failed, running) =
        (count(State::Succeeded), count(State::Failed), count(State::Running));
    // A round goes on without the points that fail.
    let state = match job.state() {
        State::Failed if failed > 0 => State::Failed,
        _ if count(State::Cancelled) > 0 => State::Cancelled,
        _ if done + failed == tasks.len() => State::Succeeded,
        _ if done + running > 0 => State::Running,
        _ => State::Queued,
    };
    let named = in_state(State::Running).map(|task| {
        format!("{} {}", task.name, fraction(task.step, task.total_steps)).trim_end().to_owned()
    });
    let lost = (failed > 0).then(|| format!("{failed} failed"));
    let first =
        in_state(State::Failed).chain(in_state(State::Queued).filter(|_| running == 0)).next();
    let reason = first.filter(|task| !task.reason.is_empty());
    Row {
        name: one_line(group),
        is_group: true,
        state,
        done: done as u64,
        total: tasks.len() as u64,
        activity: join([some_of(named.collect()), lost.unwrap_or_default()]),
        reason: join(reason.map(|task| format!("{}: {}", task.name, task.reason))),
        ..Row::default()
    }
}

fn task_row(task: &TaskStatus) -> Row {
    let is_running = task.state() == State::Running;
    let restarts = match task.restarts {
        0 => String::new(),
        count if is_running => one_line(&format!("restart {count}: {}", task.reason)),
        count => counted(count as usize, "restart"),
    };
    let devices = framed("on ", &some_of(task.devices.clone()), "");
    let loss = task.loss.map(|loss| format!("{loss:.3} {}", sparkline(&task.loss_trend)));
    Row {
        name: one_line(&task.name),
        is_group: false,
        state: task.state(),
        reused: task.reused,
        done: task.step,
        total: task.total_steps,
        left: join(task.seconds_left.map(|seconds| duration(Duration::from_secs(seconds)))),
        loss: loss.unwrap_or_default().trim_end().into(),
        speed: join(task.tokens_per_second.map(|speed| HumanCount(speed as u64).to_string())),
        validation: one_line(&task.validation),
        activity: join([
            devices + &framed(" over ", &task.transport, ""),
            task.straggler.clone(),
            join(
                (task.planned_steps > 0)
                    .then(|| format!("stopped early, of {} steps", task.planned_steps)),
            ),
        ]),
        restarts,
        reason: if is_running { String::new() } else { one_line(&task.reason) },
    }
}

fn sparkline(values: &[f32]) -> String {
    let low = values.iter().copied().fold(f32::INFINITY, f32::min);
    let high = values.iter().copied().fold(low, f32::max);
    let bars_per_unit = (BARS.len() - 1) as f32 / (high - low).max(f32::EPSILON);
    values.iter().map(|value| BARS[((value - low) * bars_per_unit).round() as usize]).collect()
}

fn some_of(mut names: Vec<String>) -> String {
    if names.len() > MAX_NAMES + 1 {
        let others = names.drain(MAX_NAMES..).count();
        names.push(format!("and {others} more"));
    }
    join(names)
}

/// Puts `text` between the two, and gives nothing if it is empty.
pub fn framed(before: &str, text: &str, after: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{before}{text}{after}") }
}

/// "120/400", if the total is known.
pub fn fraction(done: u64, total: u64) -> String {
    if total == 0 { String::new() } else { format!("{done}/{total}") }
}

pub fn join(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    one_line(&parts.join(", "))
}

impl Row {
    pub fn state_word(&self) -> &'static str {
        match self.state {
            State::Succeeded if self.reused => "reused",
            State::Succeeded => "done",
            other => other.word(),
        }
    }

    pub fn count(&self) -> String {
        fraction(self.done, self.total)
    }

    /// What changes seldom, and is worth a line of its own when it does.
    pub fn news(&self) -> [&str; 2] {
        [&self.validation, &self.restarts]
    }

    /// What follows the loss in a live view.
    pub fn detail(&self) -> String {
        let speed = framed("", &self.speed, " tokens/s");
        join([speed, self.validation.clone(), self.activity.clone(), self.restarts.clone()])
    }
}
