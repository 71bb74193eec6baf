//! The state, as users see it.

use mmt_proto::{Device, JobStatus, State, TaskStatus, WorkerStatus};
use mmt_spec::{
    Evaluation, Length, Metric, PlannedStage, Report, StageReport, TaskKind, Validation,
};

use super::job::{Node, Verdict};
use super::task::Attempt;
use super::wait::Wait;
use super::workers::Slot;
use super::{Job, JobId, Scheduler, Task};

impl Scheduler {
    pub fn status(&self, id: JobId) -> Option<JobStatus> {
        Some(self.view(id)?.status_and_report().0)
    }

    pub fn report(&self, id: JobId) -> Option<Report> {
        Some(self.view(id)?.status_and_report().1)
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        let device = |slot: &Slot| Device { task: self.occupant(slot), ..slot.device.clone() };
        (self.workers.iter())
            .map(|(name, worker)| WorkerStatus {
                name: name.clone(),
                devices: worker.slots.iter().map(device).collect(),
            })
            .collect()
    }

    fn occupant(&self, slot: &Slot) -> String {
        let Some(holder) = slot.holder else { return String::new() };
        match self.running.get(&holder.attempt).and_then(|key| self.saved.tasks[key].owner()) {
            Some((id, node)) => format!("{id}/{}", self.saved.jobs[&id].plan.tasks()[node].name),
            None => "stopping".into(),
        }
    }

    fn view(&self, id: JobId) -> Option<View<'_>> {
        Some(View { scheduler: self, id, job: self.saved.jobs.get(&id)? })
    }
}

struct View<'a> {
    scheduler: &'a Scheduler,
    id: JobId,
    job: &'a Job,
}

impl View<'_> {
    fn status_and_report(&self) -> (JobStatus, Report) {
        let Job { plan, record, waits } = self.job;
        let tasks: Vec<_> = (0..record.nodes.len()).map(|node| self.task_status(node)).collect();
        let about = |node: usize| format!("{}: {}", tasks[node].name, tasks[node].reason);
        let first_wait = waits.iter().position(Option::is_some);
        let (state, reason) = match self.verdict() {
            Some(Verdict::Succeeded) => (State::Succeeded, None),
            Some(Verdict::Cancelled) => (State::Cancelled, None),
            Some(Verdict::Failed { node, .. }) => (State::Failed, Some(about(*node))),
            None if tasks.iter().any(|task| task.state() == State::Running) => {
                (State::Running, None)
            }
            // Until its execution is settled, what a job lacks is not about any one task.
            None => match first_wait.map(|node| (node, &record.nodes[node])) {
                Some((node, Node::Blocked)) => (State::Queued, Some(tasks[node].reason.clone())),
                other => (State::Queued, other.map(|(node, _)| about(node))),
            },
        };
        let report = Report {
            job: self.id.to_string(),
            name: plan.job().name.clone(),
            state: spec_state(state),
            reason,
            execution: record.execution,
            stages: plan
                .stages()
                .iter()
                .map(|stage| self.stage(stage, &tasks[stage.train]))
                .collect(),
            scores: self.scores(plan.evaluation()),
        };
        let status = JobStatus {
            id: report.job.clone(),
            name: report.name.clone(),
            state: state.into(),
            reason: report.reason.clone().unwrap_or_default(),
            bad_input: matches!(self.verdict(), Some(Verdict::Failed { bad_input: true, .. })),
            submitted_unix_ms: record.submitted_unix_ms,
            ended_unix_ms: record.end.as_ref().map(|end| end.unix_ms),
            tasks,
            report_json: crate::json(&report),
        };
        (status, report)
    }

    fn task_status(&self, node: usize) -> TaskStatus {
        let planned = &self.job.plan.tasks()[node];
        let mut status = TaskStatus { name: planned.name.clone(), ..TaskStatus::default() };
        if let TaskKind::Train(train) = &planned.kind {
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
            status.reused = output.job != self.id;
            return status;
        }
        if let Some(task) = self.task(node) {
            (status.step, status.loss) = (task.progress.step, task.progress.loss);
            status.total_steps = status.total_steps.max(task.progress.total_steps);
            status.restarts = task.restarts;
        }
        match (self.verdict(), self.attempt(node)) {
            (Some(Verdict::Failed { node: failed, message, .. }), _) if *failed == node => {
                status.set_state(State::Failed);
                status.reason = message.clone();
            }
            (Some(_), _) => status.set_state(State::Cancelled),
            (None, Some((task, attempt))) => {
                status.set_state(State::Running);
                status.reason = task.last_failure.clone();
                status.reused = task.owner().is_some_and(|(owner, _)| owner != self.id);
                status.devices = attempt.device_names();
                status.tokens_per_second = task.progress.tokens_per_second;
            }
            (None, None) => status.reason = self.why_queued(node),
        }
        status
    }

    fn why_queued(&self, node: usize) -> String {
        match (self.job.waits[node], self.task(node), self.job.blocker(node)) {
            (Some(wait @ Wait::BackOff), Some(task), _) => format!("{wait}: {}", task.last_failure),
            (Some(wait), ..) => wait.to_string(),
            (.., Some(blocker)) => format!("waits for {}", self.job.plan.tasks()[blocker].name),
            _ => String::new(),
        }
    }

    fn stage(&self, stage: &PlannedStage, status: &TaskStatus) -> StageReport {
        let output = self.job.output(stage.train);
        StageReport {
            name: stage.name.clone(),
            state: spec_state(status.state()),
            step: status.step,
            steps: status.total_steps,
            reused: status.reused,
            ranks: output.map_or(status.devices.len(), |output| output.ranks),
            weights_sha256: output.and_then(|output| output.outcome.weights_sha256.clone()),
            seconds: output.map_or(0.0, |output| output.outcome.seconds),
            loss: status.loss,
            validation: self.validation(stage.train).cloned(),
            scores: self.scores(stage.evaluation),
        }
    }

    fn verdict(&self) -> Option<&Verdict> {
        self.job.record.end.as_ref().map(|end| &end.verdict)
    }

    fn task(&self, node: usize) -> Option<&Task> {
        let Node::Wanted(key) = &self.job.record.nodes[node] else { return None };
        self.scheduler.saved.tasks.get(key)
    }

    fn attempt(&self, node: usize) -> Option<(&Task, &Attempt)> {
        let task = self.task(node)?;
        Some((task, task.attempt.as_ref()?))
    }

    fn validation(&self, node: usize) -> Option<&Validation> {
        match self.job.output(node) {
            Some(output) => output.outcome.validation.as_ref(),
            None => self.task(node)?.validation.as_ref(),
        }
    }

    fn scores(&self, evaluation: Option<usize>) -> Evaluation {
        let output = evaluation.and_then(|node| self.job.output(node));
        output.map(|output| output.outcome.scores.clone()).unwrap_or_default()
    }
}

pub fn describe(validation: &Validation) -> String {
    let metric = match validation.metric {
        Metric::Bleu => "bleu",
        Metric::Perplexity => "perplexity",
    };
    format!("{metric} {:.2} at step {}", validation.value, validation.step)
}

fn spec_state(state: State) -> mmt_spec::State {
    match state {
        State::Queued => mmt_spec::State::Queued,
        State::Running => mmt_spec::State::Running,
        State::Succeeded => mmt_spec::State::Succeeded,
        State::Failed => mmt_spec::State::Failed,
        State::Cancelled => mmt_spec::State::Cancelled,
    }
}
