//! A job, as users see it.

use mmt_proto::{JobStatus, JobSummary, State, TaskStatus};
use mmt_spec::{Languages, Length, TaskKind, Validation};

use super::job::{Node, Verdict};
use super::queue::QueuePosition;
use super::report::describe;
use super::task::Attempt;
use super::{Job, JobId, Scheduler, Task, timing};

pub struct View<'a> {
    scheduler: &'a Scheduler,
    pub(super) id: JobId,
    pub(super) job: &'a Job,
}

/// A task that runs, as the highest job that needs it has it.
pub struct Running {
    pub job: JobId,
    pub job_name: String,
    pub status: TaskStatus,
    pub validation: Option<Validation>,
}

impl Scheduler {
    /// Only a live job has a view.
    pub fn view(&self, id: JobId) -> Option<View<'_>> {
        Some(View { scheduler: self, id, job: self.saved.jobs.get(&id)? })
    }

    pub fn views(&self) -> impl Iterator<Item = View<'_>> {
        self.saved.jobs.iter().map(|(&id, job)| View { scheduler: self, id, job })
    }

    pub fn running_tasks(&self) -> Vec<Running> {
        let describe = |key| {
            let QueuePosition { job, node, .. } = self.saved.tasks[key].lead();
            let view = self.view(job).expect("only live jobs need tasks");
            let (status, validation) = (view.task_status(node), view.validation(node).cloned());
            Running { job, job_name: view.job.plan.job().name.clone(), status, validation }
        };
        self.running.values().map(describe).collect()
    }
}

/// A job's directions, as a summary lists them.
pub fn directions(job: &mmt_spec::Job) -> Vec<String> {
    let name = |Languages { source, target }| format!("{source}-{target}");
    job.directions().into_iter().map(name).collect()
}

impl View<'_> {
    pub fn id(&self) -> JobId {
        self.id
    }

    pub fn summary(&self) -> JobSummary {
        let record = &self.job.record;
        let mut running = record.wanted().filter(|&(node, _)| self.attempt(node).is_some());
        let (state, reason, task) = match record.verdict() {
            Some(Verdict::Succeeded) => (State::Succeeded, None, None),
            Some(Verdict::Cancelled) => (State::Cancelled, None, None),
            Some(Verdict::Failed { node, message, .. }) => {
                (State::Failed, Some(self.about(*node, message)), None)
            }
            None if self.scheduler.pause.is_some() => {
                let state = if running.next().is_some() { State::Running } else { State::Queued };
                (state, self.scheduler.pause.clone(), None)
            }
            None => match running.next() {
                Some((node, _)) => (State::Running, None, Some(self.task_status(node))),
                None => (State::Queued, self.first_wait(), None),
            },
        };
        let TaskStatus { name: task, step, total_steps, .. } = task.unwrap_or_default();
        let evaluation = self.job.plan.evaluation().and_then(|node| self.job.output(node));
        let scores = evaluation.and_then(|output| output.outcome.scores.values().next());
        JobSummary {
            id: self.id.to_string(),
            name: self.job.plan.job().name.clone(),
            state: state.into(),
            reason: reason.unwrap_or_default(),
            priority: record.priority,
            submitted_unix_ms: record.submitted_unix_ms,
            task,
            step,
            total_steps,
            owner: record.owner.clone(),
            languages: directions(self.job.plan.job()),
            bleu: scores.map(|scores| scores.bleu),
            set: record.set.clone(),
            tags: record.labels.tags.clone(),
            note: record.labels.note.clone(),
        }
    }

    pub fn status(&self) -> JobStatus {
        let (summary, record) = (self.summary(), &self.job.record);
        let tasks: Vec<_> = (self.groups().into_iter().enumerate())
            .map(|(node, group)| TaskStatus { group, ..self.placed_status(node) })
            .collect();
        JobStatus {
            report_json: crate::json::json(self.report(&summary, &tasks)),
            id: summary.id,
            name: summary.name,
            state: summary.state,
            reason: summary.reason,
            bad_input: matches!(record.verdict(), Some(Verdict::Failed { bad_input: true, .. })),
            submitted_unix_ms: record.submitted_unix_ms,
            ended_unix_ms: record.ended_unix_ms(),
            tasks,
        }
    }

    fn groups(&self) -> Vec<String> {
        let (tasks, rounds) = (self.job.plan.tasks(), self.job.rounds_of_trials());
        let data = self.job.leading_data();
        let group = |node: usize| match (rounds.get(&node), tasks[node].name.rsplit_once(':')) {
            _ if node < data => "data".into(),
            (Some(round), _) => format!("round {}", round + 1),
            (_, Some((all, _))) if matches!(tasks[node].kind, TaskKind::Translate(_)) => all.into(),
            _ => String::new(),
        };
        (0..tasks.len()).map(group).collect()
    }

    /// Adds to a task's status what only a view of the whole job needs.
    fn placed_status(&self, node: usize) -> TaskStatus {
        let planned = &self.job.plan.tasks()[node];
        let key = planned.kind.train().and_then(|_| self.job.record.nodes[node].key());
        TaskStatus {
            parents: planned.parents.iter().map(|parent| parent.task as u32).collect(),
            curve: key.map(|key| key.0).unwrap_or_default(),
            ..self.task_status(node)
        }
    }

    fn task_status(&self, node: usize) -> TaskStatus {
        let planned = &self.job.plan.tasks()[node];
        let mut status = TaskStatus { name: planned.name.clone(), ..TaskStatus::default() };
        if let Some(train) = planned.kind.train() {
            status.stage = train.stage.clone();
            if let Length::Steps(steps) = train.length {
                status.total_steps = steps;
            }
        }
        status.validation = self.validation(node).map(describe).unwrap_or_default();
        if let Some(output) = self.job.output(node) {
            status.set_state(State::Succeeded);
            (status.step, status.total_steps) = (output.outcome.steps, output.outcome.steps);
            (status.restarts, status.loss) = (output.restarts, output.loss);
            (status.reused, status.seconds) = (output.job != self.id, output.outcome.seconds);
            if planned.kind.train().is_some() && output.outcome.steps < output.planned_steps {
                status.planned_steps = output.planned_steps;
            }
            return status;
        }
        if let Some(task) = self.task(node) {
            (status.step, status.loss) = (task.progress.step, task.progress.loss);
            status.total_steps = status.total_steps.max(task.progress.total_steps);
            status.restarts = task.restarts;
        }
        match (self.failure(node), self.attempt(node)) {
            (Some(message), _) => {
                status.set_state(State::Failed);
                status.reason = message.into();
            }
            _ if self.job.record.end.is_some() => status.set_state(State::Cancelled),
            (None, Some((task, attempt))) => {
                status.set_state(State::Running);
                status.reason = self.scheduler.pause.as_ref().unwrap_or(&task.last_failure).clone();
                status.reused = attempt.job != self.id && task.owner(attempt) != self.id;
                status.devices = attempt.device_names();
                status.transport = timing::transport(&attempt.ranks);
                status.straggler =
                    timing::straggler(&attempt.ranks, planned.kind.shards()).unwrap_or_default();
                status.tokens_per_second = task.progress.tokens_per_second;
                status.seconds_left = task.progress.seconds_left;
            }
            (None, None) => {
                let blocker = self.job.blocker(node);
                let blocked = blocker.map(|other| format!("waits for {}", self.job.name_of(other)));
                status.reason = blocked.or_else(|| self.wait(node)).unwrap_or_default();
            }
        }
        status
    }

    fn failure(&self, node: usize) -> Option<&str> {
        match (&self.job.record.nodes[node], self.job.record.verdict()) {
            (Node::Dropped(message), _) => Some(message),
            (_, Some(Verdict::Failed { node: failed, message, .. })) if *failed == Some(node) => {
                Some(message)
            }
            _ => None,
        }
    }

    /// With no task to wait for, a job waits to learn its kind of device.
    fn first_wait(&self) -> Option<String> {
        match self.job.record.wanted().next() {
            Some((node, _)) => Some(self.about(Some(node), &self.wait(node)?)),
            None => self.wait_for_device_kind(),
        }
    }

    /// Why a node that no other blocks does not run.
    fn wait(&self, node: usize) -> Option<String> {
        if let Some(reason) = &self.scheduler.pause {
            return Some(reason.clone());
        }
        let Some(task) = self.task(node) else { return self.wait_for_device_kind() };
        let Scheduler { pool, now_ms, .. } = self.scheduler;
        if *now_ms < task.retry_at_ms {
            return Some(format!("pauses before another attempt: {}", task.last_failure));
        }
        let (owner, demand) = (self.scheduler.owner_of(task), self.scheduler.demand(task));
        let wait = pool.describe(pool.explain(task.lead().job, owner, &demand));
        Some(match &task.interruption {
            Some(interruption) => format!("{interruption}; {wait}"),
            None if task.failures > 0 => format!("{}; {wait}", task.last_failure),
            None => wait,
        })
    }

    fn wait_for_device_kind(&self) -> Option<String> {
        let wait = self.scheduler.pool.choose(self.job.plan.job().required_device()).err();
        wait.map(|wait| self.scheduler.pool.describe(wait))
    }

    fn about(&self, node: Option<usize>, text: &str) -> String {
        node.map_or_else(|| text.into(), |node| format!("{}: {text}", self.job.name_of(node)))
    }

    fn task(&self, node: usize) -> Option<&Task> {
        let Node::Wanted(key) = &self.job.record.nodes[node] else { return None };
        self.scheduler.saved.tasks.get(key)
    }

    fn attempt(&self, node: usize) -> Option<(&Task, &Attempt)> {
        let task = self.task(node)?;
        Some((task, task.attempt.as_ref()?))
    }

    pub(super) fn validation(&self, node: usize) -> Option<&Validation> {
        match self.job.output(node) {
            Some(output) => output.outcome.validation.as_ref(),
            None => self.task(node)?.validation.as_ref(),
        }
    }
}
