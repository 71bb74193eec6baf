//! The tasks that wait for devices and the stages that hold them, in the order of service.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use mmt_spec::DeviceKind;

use super::fairness::Standing;
use super::{JobId, Key};

/// A node's place in line: by priority, then by the job's age, then by the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePosition {
    pub priority: Reverse<i32>,
    pub job: JobId,
    pub node: usize,
}

/// Tasks that the same lack of devices holds up, so that a pass can skip them all at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// A data task runs on either kind.
    Waiting { kind: Option<DeviceKind>, needed: usize },
    /// Running stages that could use more devices.
    Narrow(DeviceKind),
    /// The other running stages.
    Wide(DeviceKind),
}

/// One person's tasks in a lane.
type Line = (Lane, String);

#[derive(Default)]
pub struct Queue {
    /// No line is empty.
    lines: BTreeMap<Line, BTreeMap<QueuePosition, Key>>,
    places: BTreeMap<Key, (Line, QueuePosition)>,
}

/// How far one pass has come in each line.
#[derive(Default)]
pub struct Pass {
    reached: BTreeMap<Line, QueuePosition>,
    closed: BTreeSet<Line>,
}

impl Pass {
    /// Passes over the rest of a person's tasks in a lane.
    pub fn close(&mut self, lane: Lane, owner: String) {
        self.closed.insert((lane, owner));
    }
}

impl Queue {
    pub fn insert(&mut self, key: Key, lane: Lane, owner: String, position: QueuePosition) {
        self.lines.entry((lane, owner.clone())).or_default().insert(position, key.clone());
        self.places.insert(key, ((lane, owner), position));
    }

    pub fn remove(&mut self, key: &Key) {
        let Some((line, position)) = self.places.remove(key) else { return };
        let tasks = self.lines.get_mut(&line).expect("a place is in a line");
        tasks.remove(&position);
        if tasks.is_empty() {
            self.lines.remove(&line);
        }
    }

    pub fn has_several_owners(&self) -> bool {
        let mut owners = self.lines.keys().map(|(_, owner)| owner);
        owners.next().is_some_and(|first| owners.any(|owner| owner != first))
    }

    /// The next task of the open lanes. Of equal priority, a task that waits comes before a stage
    /// that would grow, and then people come by their standing.
    pub fn next(
        &self,
        pass: &mut Pass,
        standings: &BTreeMap<String, Standing>,
        is_open: impl Fn(Lane) -> bool,
    ) -> Option<(Lane, Key)> {
        let open =
            self.lines.iter().filter(|(line, _)| is_open(line.0) && !pass.closed.contains(line));
        let heads = open.filter_map(|(line, tasks)| {
            let start = pass.reached.get(line).map_or(Unbounded, Excluded);
            tasks.range((start, Unbounded)).next().map(|(&position, key)| (line, position, key))
        });
        let (line, position, key) = heads.min_by_key(|&((lane, owner), position, _)| {
            let standing = standings.get(owner).copied().unwrap_or_default();
            (position.priority, matches!(lane, Lane::Narrow(_)), standing, position)
        })?;
        pass.reached.insert(line.clone(), position);
        Some((line.0, key.clone()))
    }

    /// The tasks that wait at one priority, with their owners, and at most `limit` of each line.
    pub fn waiting(
        &self,
        priority: Reverse<i32>,
        limit: usize,
    ) -> impl Iterator<Item = (Lane, &String, &Key)> {
        let lines = self.lines.iter().filter(|((lane, _), _)| matches!(lane, Lane::Waiting { .. }));
        lines.flat_map(move |((lane, owner), tasks)| {
            let from = tasks.range(QueuePosition { priority, job: JobId(0), node: 0 }..);
            let equals = from.take_while(move |(position, _)| position.priority == priority);
            equals.take(limit).map(move |(_, key)| (*lane, owner, key))
        })
    }

    /// The running stages of a lower priority than `position`'s, from the last in line.
    pub fn stages_below(&self, kind: DeviceKind, position: QueuePosition) -> Vec<Key> {
        let lanes = [Lane::Narrow(kind), Lane::Wide(kind)];
        let mut stages: Vec<_> = (self.lines.iter().filter(|((lane, _), _)| lanes.contains(lane)))
            .flat_map(|(_, tasks)| {
                tasks.iter().rev().take_while(|(t, _)| t.priority > position.priority)
            })
            .collect();
        stages.sort_by_key(|&(&position, _)| Reverse(position));
        stages.into_iter().map(|(_, key)| key.clone()).collect()
    }
}
