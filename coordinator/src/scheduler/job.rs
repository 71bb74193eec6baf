//! A submitted job, and how far it has come.

use std::fmt;
use std::str::FromStr;

use mmt_spec::{Execution, Plan};
use serde::{Deserialize, Serialize};

use super::task::{Key, Output};
use super::wait::Wait;

/// Counts submissions from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// Why each node that could run does not, as of the last pass over the queue.
    pub(super) waits: Vec<Option<Wait>>,
}

/// What changes about a job, and is saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub(super) idempotency_key: String,
    pub(super) submitted_unix_ms: u64,
    pub(super) execution: Option<Execution>,
    /// One for each task of the plan.
    pub(super) nodes: Vec<Node>,
    pub(super) end: Option<End>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// Its key is not known yet.
    Blocked,
    Wanted(Key),
    /// A copy, so that nothing that happens to the task later rewrites this job's history.
    Done(Box<Output>),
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
    Failed { node: usize, message: String, bad_input: bool },
}

impl Job {
    /// Nothing, if the record is not of this plan.
    pub fn restore(plan: Plan, record: Record) -> Option<Self> {
        let nodes = plan.tasks().len();
        (record.nodes.len() == nodes).then(|| Self { plan, record, waits: vec![None; nodes] })
    }

    pub(super) fn new(plan: Plan, idempotency_key: String, submitted_unix_ms: u64) -> Self {
        let nodes = vec![Node::Blocked; plan.tasks().len()];
        let waits = vec![None; nodes.len()];
        let record =
            Record { idempotency_key, submitted_unix_ms, execution: None, nodes, end: None };
        Self { plan, record, waits }
    }

    pub fn has_ended(&self) -> bool {
        self.record.end.is_some()
    }

    pub fn output(&self, node: usize) -> Option<&Output> {
        match &self.record.nodes[node] {
            Node::Done(output) => Some(output),
            _ => None,
        }
    }

    /// The nodes that have a key and no output.
    pub(super) fn wanted(&self) -> Vec<(usize, Key)> {
        let wanted = |(index, node): (usize, &Node)| match node {
            Node::Wanted(key) => Some((index, key.clone())),
            _ => None,
        };
        self.record.nodes.iter().enumerate().filter_map(wanted).collect()
    }

    /// An unfinished node that must come before `node`. Beside its parents, a tensor task follows
    /// all the data before it in the plan, so that a bad file fails the job before any training.
    pub(super) fn blocker(&self, node: usize) -> Option<usize> {
        let tasks = self.plan.tasks();
        let parents = tasks[node].parents.iter().map(|parent| parent.task);
        let data = (0..node)
            .filter(|&other| tasks[node].kind.uses_tensors() && !tasks[other].kind.uses_tensors());
        parents.chain(data).find(|&other| self.output(other).is_none())
    }

    /// The outputs of a node's parents, which must be done, in the plan's order.
    pub(super) fn inputs(&self, node: usize) -> impl Iterator<Item = &Output> {
        let parents = self.plan.tasks()[node].parents.iter();
        parents.map(|parent| self.output(parent.task).expect("parents come first"))
    }
}
