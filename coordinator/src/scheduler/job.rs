//! A submitted job, and how far it has come.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use mmt_spec::{ADMINISTRATOR, Execution, Parent, Plan, Role};
use serde::{Deserialize, Serialize};

use super::queue::QueuePosition;
use super::retraining::Reusable;
use super::task::{Key, Output};

/// Counts submissions from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobId(pub u32);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job-{}", self.0)
    }
}

impl FromStr for JobId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.strip_prefix("job-").unwrap_or(text).parse().map(Self)
    }
}

pub struct Job {
    pub plan: Plan,
    pub record: Record,
}

/// What changes about a job, and is saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub idempotency_key: String,
    pub(super) priority: i32,
    pub submitted_unix_ms: u64,
    #[serde(default = "mmt_spec::administrator")]
    pub owner: String,
    /// The `--set` values that went into it.
    #[serde(default)]
    pub set: Vec<String>,
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub stand_ins: Vec<StandIn>,
    /// The results of an earlier job that it may keep, by their keys apart from the export.
    #[serde(default)]
    pub(super) reusable: BTreeMap<String, Reusable>,
    pub(super) execution: Option<Execution>,
    /// There is one node for each task of the plan, until the job is discarded.
    pub(super) nodes: Vec<Node>,
    /// The best point of each round of its sweep so far. The plan follows from them.
    pub(super) winners: Vec<usize>,
    /// How often it has been told to read its files anew.
    pub(super) rereadings: u32,
    /// The tasks that it had before it last started over, and may come to again.
    pub(super) earlier: BTreeSet<Key>,
    /// Once it has succeeded, the stages that only the losing points of its sweep needed.
    pub(super) losers: BTreeSet<usize>,
    /// How often each node's output has turned out to be gone or damaged.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) lost_outputs: BTreeMap<usize, u32>,
    pub(super) end: Option<End>,
    /// Whether `gc` has been told to free its files.
    pub discarded: bool,
}

/// What people write on a job, and may change at any time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    pub tags: Vec<String>,
    pub note: String,
}

/// An upload or another job's model, as in [`mmt_proto::StandIn`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandIn {
    pub written: String,
    pub path: String,
    pub folder: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// Its key is not known yet.
    Blocked,
    Wanted(Key),
    /// The output is a copy, so that nothing that happens to the task later rewrites this job's history.
    Done(Box<Output>),
    /// It or a parent failed for good, and the sweep goes on without the points that needed it.
    Dropped(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub unix_ms: u64,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Succeeded,
    Cancelled,
    Failed { node: Option<usize>, message: String, bad_input: bool },
}

impl Node {
    /// Whether nothing more will come of it.
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Dropped(_))
    }

    fn folder(&self) -> Option<&str> {
        match self {
            Self::Done(output) => Some(&output.folder),
            _ => None,
        }
    }

    pub(super) fn key(&self) -> Option<Key> {
        match self {
            Self::Wanted(key) => Some(key.clone()),
            Self::Done(output) => Key::of_folder(&output.folder),
            Self::Blocked | Self::Dropped(_) => None,
        }
    }
}

impl Record {
    /// The job's plan, as far as its sweep has come.
    pub fn plan(&self, submitted: mmt_spec::Job) -> Result<Plan> {
        let mut plan = Plan::restore(submitted)?;
        self.winners.iter().try_for_each(|&winner| plan.decide(winner))?;
        Ok(plan)
    }

    pub fn ended_unix_ms(&self) -> Option<u64> {
        self.end.as_ref().map(|end| end.unix_ms)
    }

    pub fn has_succeeded(&self) -> bool {
        self.verdict() == Some(&Verdict::Succeeded)
    }

    pub(super) fn verdict(&self) -> Option<&Verdict> {
        self.end.as_ref().map(|end| &end.verdict)
    }

    /// The nodes that have a key and no output.
    pub fn wanted(&self) -> impl Iterator<Item = (usize, &Key)> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| match node {
            Node::Wanted(key) => Some((index, key)),
            _ => None,
        })
    }

    /// The tasks whose outputs and checkpoints it needs, to go on or to be downloaded.
    pub fn kept_tasks(&self) -> impl Iterator<Item = Key> {
        let stand_ins = self.stand_ins.iter().filter_map(|it| Key::of_folder(&it.folder));
        self.kept_nodes().filter_map(Node::key).chain(self.earlier.iter().cloned()).chain(stand_ins)
    }

    pub fn kept_outputs(&self) -> impl Iterator<Item = &str> {
        self.kept_nodes()
            .filter_map(Node::folder)
            .chain(self.stand_ins.iter().map(|it| &*it.folder))
    }

    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(Node::folder)
    }

    /// Drops the outcomes and the messages, which may quote the user's data.
    pub fn discard(&mut self) {
        self.discarded = true;
        self.nodes.clear();
        if let Some(End { verdict: Verdict::Failed { message, .. }, .. }) = &mut self.end {
            message.clear();
        }
    }

    fn kept_nodes(&self) -> impl Iterator<Item = &Node> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter(|(index, _)| !self.losers.contains(index)).map(|(_, node)| node)
    }

    /// Has it work out its keys anew. It then finds again whatever still holds.
    pub(super) fn start_over(&mut self) {
        for node in &mut self.nodes {
            if let Some(key) = node.key() {
                self.earlier.insert(key);
                *node = Node::Blocked;
            }
        }
    }
}

impl Job {
    pub fn new(plan: Plan, priority: i32, idempotency_key: String) -> Self {
        let nodes = vec![Node::Blocked; plan.tasks().len()];
        let owner = ADMINISTRATOR.into();
        let record = Record { idempotency_key, priority, owner, nodes, ..Record::default() };
        Self { plan, record }
    }

    pub fn restore(submitted: mmt_spec::Job, record: Record) -> Result<Self> {
        let plan = record.plan(submitted)?;
        ensure!(record.nodes.len() == plan.tasks().len(), "its record does not fit its plan");
        Ok(Self { plan, record })
    }

    pub fn output(&self, node: usize) -> Option<&Output> {
        match &self.record.nodes[node] {
            Node::Done(output) => Some(output),
            _ => None,
        }
    }

    pub(super) fn name_of(&self, node: usize) -> &str {
        &self.plan.tasks()[node].name
    }

    /// How many data tasks its plan begins with.
    pub(super) fn leading_data(&self) -> usize {
        self.plan.tasks().iter().take_while(|task| !task.kind.uses_tensors()).count()
    }

    pub(super) fn position(&self, id: JobId, node: usize) -> QueuePosition {
        QueuePosition { priority: Reverse(self.record.priority), job: id, node }
    }

    /// An unfinished node that must come before `node`. Beside its parents, a tensor task follows
    /// all the data before it in the plan, so that a bad file fails the job before any training.
    pub(super) fn blocker(&self, node: usize) -> Option<usize> {
        let tasks = self.plan.tasks();
        let parents = tasks[node].parents.iter().map(|parent| parent.task);
        let data = (0..node)
            .filter(|&other| tasks[node].kind.uses_tensors() && !tasks[other].kind.uses_tensors());
        parents.chain(data).find(|&other| !self.record.nodes[other].is_settled())
    }

    /// The outputs of a node's parents, which must be done, in the plan's order.
    pub(super) fn inputs(&self, node: usize) -> impl Iterator<Item = &Output> {
        let parents = self.plan.tasks()[node].parents.iter();
        parents.map(|parent| self.output(parent.task).expect("parents come first"))
    }

    /// What stands for each of a node's parents in its key.
    pub(super) fn input_digests(&self, node: usize) -> Vec<String> {
        let task = &self.plan.tasks()[node];
        let digest = |(parent, input): (&Parent, &Output)| {
            let has_names = task.reports_names() && matches!(parent.role, Role::HeldOut(_));
            let key = Key::of_folder(&input.folder).filter(|_| has_names);
            key.map_or_else(|| input.digest.clone(), |key| format!("{} {}", input.digest, key.0))
        };
        task.parents.iter().zip(self.inputs(node)).map(digest).collect()
    }
}
