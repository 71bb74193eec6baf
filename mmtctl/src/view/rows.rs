//! A job's tasks as the rows that users see: one for all the data, then one for each other task.

use indicatif::HumanCount;
use mmt_proto::{JobStatus, State, TaskStatus};

use crate::terminal::one_line;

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
    // A plan has all its data tasks before the first stage.
    let data_tasks = job.tasks.iter().take_while(|task| task.stage.is_empty()).count();
    let (data, rest) = job.tasks.split_at(data_tasks);
    std::iter::once(data_row(data)).chain(rest.iter().map(task_row)).collect()
}

fn data_row(tasks: &[TaskStatus]) -> Row {
    let in_state = |state| tasks.iter().filter(move |task| task.state() == state);
    let done = in_state(State::Succeeded).count();
    let worst = [State::Failed, State::Cancelled, State::Running];
    let state = match worst.into_iter().find(|&state| in_state(state).next().is_some()) {
        Some(state) => state,
        None if done == tasks.len() => State::Succeeded,
        None if done > 0 => State::Running,
        None => State::Queued,
    };
    Row {
        name: "data".into(),
        state,
        done: done as u64,
        total: tasks.len() as u64,
        figures: join(in_state(State::Running).map(|task| task.name.clone())),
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

    /// "120/400", if the total is known.
    pub fn count(&self) -> String {
        if self.total == 0 { String::new() } else { format!("{}/{}", self.done, self.total) }
    }

    pub fn detail(&self) -> String {
        join([self.news.clone(), self.figures.clone()])
    }
}
