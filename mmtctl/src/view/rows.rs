//! A job's tasks as the rows that users see: one for each group, and one for each other task.

use std::collections::HashSet;

use indicatif::HumanCount;
use mmt_proto::{JobStatus, State, TaskStatus};

use crate::terminal::one_line;

/// How many of a group's running tasks its row names.
const MAX_NAMES: usize = 3;

#[derive(Clone, Default, PartialEq)]
pub struct Row {
    pub name: String,
    pub state: State,
    pub reused: bool,
    pub done: u64,
    /// 0 is unknown.
    pub total: u64,
    /// Figures that change with every step.
    pub figures: String,
    /// What changes seldom, and is worth a line of its own when it does.
    pub news: String,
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
    let named = in_state(State::Running).take(MAX_NAMES).map(|task| {
        format!("{} {}", task.name, fraction(task.step, task.total_steps)).trim_end().to_owned()
    });
    let others = (running > MAX_NAMES).then(|| format!("and {} more", running - MAX_NAMES));
    let lost = (failed > 0).then(|| format!("{failed} failed"));
    Row {
        name: one_line(group),
        state,
        done: done as u64,
        total: tasks.len() as u64,
        figures: join(named.chain(others).chain(lost)),
        ..Row::default()
    }
}

fn task_row(task: &TaskStatus) -> Row {
    let is_running = task.state() == State::Running;
    let speed = task.tokens_per_second.filter(|_| is_running);
    let figures = [
        task.loss.map(|loss| format!("loss {loss:.3}")),
        speed.map(|speed| format!("{} tokens/s", HumanCount(speed as u64))),
        (is_running && task.devices.len() > 1).then(|| format!("{} ranks", task.devices.len())),
    ];
    let restart = (task.restarts > 0 && !task.state().has_ended())
        .then(|| format!("restart {}: {}", task.restarts, task.reason));
    Row {
        name: one_line(&task.name),
        state: task.state(),
        reused: task.reused,
        done: task.step,
        total: task.total_steps,
        figures: join(figures.into_iter().flatten()),
        news: join([task.validation.clone()].into_iter().chain(restart)),
    }
}

/// "120/400", if the total is known.
pub fn fraction(done: u64, total: u64) -> String {
    if total == 0 { String::new() } else { format!("{done}/{total}") }
}

fn join(parts: impl IntoIterator<Item = String>) -> String {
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

    pub fn detail(&self) -> String {
        join([self.news.clone(), self.figures.clone()])
    }
}
