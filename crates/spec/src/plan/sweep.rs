//! A sweep's rounds, which join a plan one by one.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::draft::Draft;
use super::{Outline, Plan, settled};
use crate::problem::Under;
use crate::{Job, Metric, Problem, SweepRound, check};

/// A round whose tasks are in the plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub stage: String,
    pub metric: Metric,
    pub points: Vec<Point>,
    /// Its place in `points`.
    pub winner: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// Each key that it sets, and the value.
    pub settings: IndexMap<String, Value>,
    /// The place of the task that trains the round's stage.
    pub train: usize,
    /// The place of the task whose `Outcome::validation` ranks the point.
    pub score: usize,
    label: String,
}

impl Point {
    /// Its values in short, such as `ud.weight=0.2 sd.weight=0.6`.
    pub fn label(&self) -> &str {
        &self.label
    }
}

impl Plan {
    /// The rounds that have begun. Only the last can lack a winner.
    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    /// Fixes the values of the open round's `winner`. It adds the tasks of the next round, or after
    /// the last those of the job's result, and moves none. It fails, and changes nothing, if these
    /// values and those of a later round make no valid job together.
    ///
    /// # Panics
    /// If no round is open, or it has no such point.
    pub fn decide(&mut self, winner: usize) -> Result<(), Problem> {
        let mut next = self.clone();
        let round = next.rounds.last_mut().filter(|round| round.winner.is_none());
        let round = round.expect("a round is open");
        round.winner = Some(winner);
        next.base = next.base.with(&round.points[winner].settings)?;
        next.result = settled(next.base.clone())?;
        if next.rounds.len() < next.job.sweep.len() {
            next.add_round()?;
        } else {
            next.add_result()?;
        }
        *self = next;
        Ok(())
    }

    /// First rehearses the whole sweep, as if each round's last point won, so that a fault in a
    /// later round or in its files does not wait for the first to be trained.
    pub(super) fn begin_sweep(&mut self) -> Result<(), Problem> {
        let mut job = self.base.clone();
        for (index, round) in self.job.sweep.iter().enumerate() {
            let drafts = drafts(&job, &self.job.sweep, index)?;
            every_axis_counts(round, &drafts).under(index).under("sweep")?;
            for (draft, _) in &drafts {
                self.graph.absorb_some(draft, |it| it.task.kind.is_fingerprint());
            }
            job = job.with(&round.settings(round.size() - 1))?;
        }
        let (result, _) = Draft::of_job(&settled(job)?, &self.job.sweep)?;
        self.graph.absorb_some(&result, |it| !it.follows_tensors);
        self.add_round()
    }

    fn add_round(&mut self) -> Result<(), Problem> {
        let index = self.rounds.len();
        let round = &self.job.sweep[index];
        let drafts = drafts(&self.base, &self.job.sweep, index)?;
        // A task that only some points need is named after the first of them.
        let mut users: HashMap<_, Vec<usize>> = HashMap::new();
        for (point, (draft, _)) in drafts.iter().enumerate() {
            for task in draft.iter() {
                let users = users.entry(task.identity).or_default();
                users.extend((users.last() != Some(&point)).then_some(point));
            }
        }

        let (mut points, mut shared_stages) = (Vec::new(), None::<Vec<_>>);
        let count = drafts.len();
        for (point, (draft, outline)) in drafts.into_iter().enumerate() {
            let own = format!("#{}.{}", index + 1, point + 1);
            let suffix = |task: &_| if users[task].len() == count { "" } else { own.as_str() };
            let Outline { stages, model, evaluation, .. } =
                outline.moved(&self.graph.absorb(&draft, suffix)?);
            let (train, score) = model.zip(evaluation).expect("a point is trained and scored");
            let (settings, label) = (round.settings(point), round.label(point));
            points.push(Point { settings, train, score, label });
            shared_stages.get_or_insert_with(|| stages.clone()).retain(|it| stages.contains(it));
        }
        self.outline = Outline { stages: shared_stages.unwrap_or_default(), ..Outline::default() };
        let (stage, metric) = (round.stage.clone(), round.validate.metric);
        self.rounds.push(Round { stage, metric, points, winner: None });
        Ok(())
    }
}

/// Drafts the tasks of each point of the sweep's round number `index`.
fn drafts(
    base: &Job,
    sweep: &[SweepRound],
    index: usize,
) -> Result<Vec<(Draft, Outline)>, Problem> {
    let round = &sweep[index];
    let draft = |point| {
        let job = settled(base.with(&round.settings(point))?)?;
        check::ranking(&round.validate, &job).under("validate")?;
        Draft::of_point(&job, sweep, round)
    };
    let blamed = |point| {
        draft(point).map_err(|why| Problem::new(format!("with {}: {why}", round.label(point))))
    };
    (0..round.size()).map(blamed).collect::<Result<_, _>>().under(index).under("sweep")
}

/// An axis that changes no task is refused, since its first value would win for no reason.
fn every_axis_counts(round: &SweepRound, drafts: &[(Draft, Outline)]) -> Result<(), Problem> {
    let score = |point: usize| drafts[point].0.last().map(|task| task.identity);
    let mut stride = drafts.len();
    for (index, axis) in round.grid.iter().enumerate() {
        stride /= axis.values.len();
        let mut followers = (0..drafts.len()).filter(|&point| round.choices(point)[index] > 0);
        if axis.values.len() > 1 && followers.all(|point| score(point) == score(point - stride)) {
            let message = format!("these values change nothing up to stage `{}`", round.stage);
            return Err(Problem::new(message)).under(index).under("grid");
        }
    }
    Ok(())
}
