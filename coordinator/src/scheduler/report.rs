//! What `report.json` holds.

use mmt_proto::{JobSummary, State, TaskStatus};
use mmt_spec::{
    HashedFile, Outcome, ParentModel, PlannedStage, PointReport, Report, Role, Round, RoundReport,
    StageReport, Validation,
};

use super::status::View;

impl View<'_> {
    pub(super) fn report(&self, summary: &JobSummary, tasks: &[TaskStatus]) -> Report {
        let plan = &self.job.plan;
        let Outcome { scores, unscored, .. } = self.outcome(plan.evaluation());
        let trials = self.job.rounds_of_trials();
        let own = (0..tasks.len()).filter(|node| !trials.contains_key(node));
        let outcomes = || own.clone().filter_map(|node| Some(&self.job.output(node)?.outcome));
        Report {
            job: summary.id.clone(),
            name: summary.name.clone(),
            state: spec_state(summary.state()),
            reason: Some(summary.reason.clone()).filter(|reason| !reason.is_empty()),
            execution: self.job.record.execution,
            stages: plan.stages().iter().map(|stage| self.stage(stage, tasks)).collect(),
            scores,
            scores_before: self.outcome(plan.evaluation_before()).scores,
            unscored,
            published: self.outcome(plan.init()).published,
            priority: summary.priority,
            owner: summary.owner.clone(),
            set: summary.set.clone(),
            tags: summary.tags.clone(),
            note: summary.note.clone(),
            languages: plan.job().directions(),
            parent: self.parent(),
            files: own.clone().flat_map(|node| self.files(node)).collect(),
            data: outcomes().flat_map(|outcome| outcome.data.clone()).collect(),
            overlap: outcomes().flat_map(|outcome| outcome.overlap.clone()).collect(),
            sweep: plan.rounds().iter().map(|round| self.round(round, tasks)).collect(),
        }
    }

    fn parent(&self) -> Option<ParentModel> {
        let plan = &self.job.plan;
        let name = plan.result().init.as_ref()?.display().to_string();
        let mut parents = plan.init().into_iter().flat_map(|init| &plan.tasks()[init].parents);
        let fingerprint = parents.find(|parent| parent.role == Role::ModelFingerprint);
        let weights = self.outcome(fingerprint.map(|parent| parent.task)).files.pop();
        Some(ParentModel { name, weights_sha256: weights.map(|file| file.sha256) })
    }

    /// The files of each corpus that a task reads, once they are hashed.
    fn files(&self, node: usize) -> impl Iterator<Item = (String, Vec<HashedFile>)> {
        self.job.plan.tasks()[node].parents.iter().filter_map(|parent| {
            let Role::Fingerprint(corpus) = &parent.role else { return None };
            let files = &self.job.output(parent.task)?.outcome.files;
            (!files.is_empty()).then(|| (corpus.clone(), files.clone()))
        })
    }

    fn stage(&self, stage: &PlannedStage, tasks: &[TaskStatus]) -> StageReport {
        let (status, output) = (&tasks[stage.train], self.job.output(stage.train));
        let Outcome { scores, unscored, .. } = self.outcome(stage.evaluation);
        StageReport {
            name: stage.name.clone(),
            state: spec_state(status.state()),
            step: status.step,
            steps: status.total_steps,
            reused: status.reused,
            ranks: output.map_or(status.devices.len(), |output| output.ranks),
            transport: Some(status.transport.clone()).filter(|text| !text.is_empty()),
            straggler: Some(status.straggler.clone()).filter(|text| !text.is_empty()),
            weights_sha256: output.and_then(|output| output.outcome.weights_sha256.clone()),
            seconds: output.map_or(0.0, |output| output.outcome.seconds),
            loss: status.loss,
            validation: self.validation(stage.train).cloned(),
            scores,
            unscored,
        }
    }

    fn round(&self, round: &Round, tasks: &[TaskStatus]) -> RoundReport {
        let ranking = self.job.ranking(round).into_iter().map(|index| {
            let point = &round.points[index];
            let is_training = tasks[point.train].state() == State::Running;
            let state = if is_training { State::Running } else { tasks[point.score].state() };
            PointReport {
                point: index + 1,
                settings: point.settings.clone(),
                label: point.label().into(),
                task: tasks[point.train].name.clone(),
                state: spec_state(state),
                value: self.job.value(point),
            }
        });
        RoundReport {
            stage: round.stage.clone(),
            metric: round.metric,
            decided: round.winner.is_some(),
            ranking: ranking.collect(),
        }
    }

    /// The outcome is empty until the node is done.
    fn outcome(&self, node: Option<usize>) -> Outcome {
        let output = node.and_then(|node| self.job.output(node));
        output.map(|output| output.outcome.clone()).unwrap_or_default()
    }
}

pub fn describe(Validation { metric, value, step, averaged, .. }: &Validation) -> String {
    match averaged.len() {
        0 => format!("{metric} {value:.2} at step {step}"),
        count => format!("{metric} {value:.2} for the mean of {count} checkpoints"),
    }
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
