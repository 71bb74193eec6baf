//! The tasks that wait for devices and the stages that hold them, in the order of service.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use mmt_spec::DeviceKind;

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

#[derive(Default)]
pub struct Queue {
    /// No lane is empty.
    lanes: BTreeMap<Lane, BTreeMap<QueuePosition, Key>>,
    places: BTreeMap<Key, (Lane, QueuePosition)>,
}

/// How far one pass has come in each lane.
#[derive(Default)]
pub struct Pass(BTreeMap<Lane, QueuePosition>);

impl Queue {
    pub fn insert(&mut self, key: Key, lane: Lane, position: QueuePosition) {
        self.lanes.entry(lane).or_default().insert(position, key.clone());
        self.places.insert(key, (lane, position));
    }

    pub fn remove(&mut self, key: &Key) {
        let Some((lane, position)) = self.places.remove(key) else { return };
        let tasks = self.lanes.get_mut(&lane).expect("a place is in a lane");
        tasks.remove(&position);
        if tasks.is_empty() {
            self.lanes.remove(&lane);
        }
    }

    /// The next task of the open lanes. Of equal priority, a task that waits comes before a stage
    /// that would grow.
    pub fn next(&self, pass: &mut Pass, is_open: impl Fn(Lane) -> bool) -> Option<(Lane, Key)> {
        let heads =
            self.lanes.iter().filter(|&(&lane, _)| is_open(lane)).filter_map(|(lane, tasks)| {
                let start = pass.0.get(lane).map_or(Unbounded, Excluded);
                tasks
                    .range((start, Unbounded))
                    .next()
                    .map(|(&position, key)| (*lane, position, key))
            });
        let (lane, position, key) = heads.min_by_key(|&(lane, position, _)| {
            (position.priority, matches!(lane, Lane::Narrow(_)), position)
        })?;
        pass.0.insert(lane, position);
        Some((lane, key.clone()))
    }

    /// The running stages of a lower priority than `position`'s, from the last in line.
    pub fn stages_below(&self, kind: DeviceKind, position: QueuePosition) -> Vec<Key> {
        let lanes = [Lane::Narrow(kind), Lane::Wide(kind)];
        let mut stages: Vec<_> = (lanes.iter().filter_map(|lane| self.lanes.get(lane)))
            .flat_map(|tasks| {
                tasks.iter().rev().take_while(|(t, _)| t.priority > position.priority)
            })
            .collect();
        stages.sort_by_key(|&(&position, _)| Reverse(position));
        stages.into_iter().map(|(_, key)| key.clone()).collect()
    }
}
