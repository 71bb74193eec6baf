//! The rounds of a sweep. Each round's winner adds the next round's tasks to the plan.

use std::collections::{BTreeMap, BTreeSet};

use mmt_spec::{Point, Round, Validation};

use super::job::{Node, Verdict};
use super::{Job, JobId, Key, Scheduler};

impl Scheduler {
    /// Fixes the open round's winner, once every point has its score.
    pub(super) fn judge_round(&mut self, id: JobId) {
        let job = &self.saved.jobs[&id];
        let round = job.open_round().expect("a round is open");
        if !round.points.iter().all(|point| job.record.nodes[point.score].is_settled()) {
            return;
        }
        let (number, winner) = (job.plan.rounds().len(), job.ranking(round)[0]);
        let Some(value) = job.value(&round.points[winner]) else {
            let message = format!("no point of the sweep's round {number} has a score");
            return self.end_job(id, Verdict::Failed { node: None, message, bad_input: false });
        };
        let text =
            format!("round {number}: {} wins, with {value:.2}", round.points[winner].label());
        self.log(id, None, &text);
        let job = self.edit_job(id);
        if let Err(problem) = job.plan.decide(winner) {
            let message = problem.to_string();
            return self.end_job(id, Verdict::Failed { node: None, message, bad_input: true });
        }
        job.record.winners.push(winner);
        job.record.nodes.resize(job.plan.tasks().len(), Node::Blocked);
        job.drop_orphans();
        self.jobs_to_advance.insert(id);
    }

    /// Goes on without a node that has failed for good, if that costs a round only some of its
    /// points. A search is expected to try settings under which training diverges.
    pub(super) fn drop_node(&mut self, id: JobId, node: usize, key: &Key, message: &str) -> bool {
        let job = &self.saved.jobs[&id];
        let Some(round) = job.open_round() else { return false };
        let lost = job.descendants(node);
        let (hit, spared): (Vec<&Point>, Vec<_>) = (round.points.iter())
            .filter(|point| !matches!(job.record.nodes[point.score], Node::Dropped(_)))
            .partition(|point| lost.contains(&point.score));
        if hit.is_empty() || spared.is_empty() {
            return false;
        }
        self.log(id, Some(node), "the sweep goes on without it");
        self.release(id, node, key);
        let job = self.edit_job(id);
        job.record.nodes[node] = Node::Dropped(message.into());
        job.drop_orphans();
        self.jobs_to_advance.insert(id);
        true
    }
}

impl Job {
    pub(super) fn open_round(&self) -> Option<&Round> {
        self.plan.rounds().last().filter(|round| round.winner.is_none())
    }

    pub(super) fn value(&self, point: &Point) -> Option<f64> {
        Some(self.score(point)?.value)
    }

    fn score(&self, point: &Point) -> Option<&Validation> {
        self.output(point.score)?.outcome.validation.as_ref()
    }

    /// The round's points from best to worst, then those with no score. A tie goes to the lower
    /// loss, and then to the grid's order.
    pub(super) fn ranking(&self, round: &Round) -> Vec<usize> {
        let score = |point: usize| self.score(&round.points[point]);
        let mut points: Vec<_> = (0..round.points.len()).collect();
        points.sort_by(|&a, &b| match (score(a), score(b)) {
            (Some(one), Some(other)) => one.rank_against(other),
            (one, other) => one.is_none().cmp(&other.is_none()),
        });
        points.sort_by_key(|&point| round.winner != Some(point));
        points
    }

    /// The tasks that only some points of a sweep need, but for those of the job's result, each
    /// with the first round that needs it.
    pub(super) fn rounds_of_trials(&self) -> BTreeMap<usize, usize> {
        let mut trials = BTreeMap::new();
        for (index, round) in self.plan.rounds().iter().enumerate().rev() {
            let nodes = self.ancestors(round.points.iter().map(|point| point.score));
            trials.extend(nodes.into_iter().map(|node| (node, index)));
        }
        let stages = self.plan.stages().iter().map(|stage| stage.train);
        let evaluations = self.plan.evaluation().into_iter().chain(self.plan.evaluation_before());
        for node in self.ancestors(stages.chain(evaluations)) {
            trials.remove(&node);
        }
        trials.split_off(&self.leading_data())
    }

    /// The stages that lead to none of the job's results.
    pub(super) fn losers(&self) -> BTreeSet<usize> {
        let trials = self.rounds_of_trials().into_keys();
        trials.filter(|&node| self.plan.tasks()[node].kind.train().is_some()).collect()
    }

    /// The nodes themselves count too.
    fn ancestors(&self, nodes: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        let mut found: BTreeSet<_> = nodes.collect();
        for (node, task) in self.plan.tasks().iter().enumerate().rev() {
            if found.contains(&node) {
                found.extend(task.parents.iter().map(|parent| parent.task));
            }
        }
        found
    }

    /// The node itself counts too.
    fn descendants(&self, node: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::from([node]);
        for (other, task) in self.plan.tasks().iter().enumerate() {
            if task.parents.iter().any(|parent| found.contains(&parent.task)) {
                found.insert(other);
            }
        }
        found
    }

    fn drop_orphans(&mut self) {
        let nodes = &mut self.record.nodes;
        for (node, task) in self.plan.tasks().iter().enumerate() {
            let mut parents = task.parents.iter().map(|parent| &nodes[parent.task]);
            if let Some(dropped) = parents.find(|parent| matches!(parent, Node::Dropped(_))) {
                nodes[node] = dropped.clone();
            }
        }
    }
}
