//! The tasks of a plan, each once however many jobs and points of a sweep need it.

use std::collections::{HashMap, HashSet};

use super::draft::{Draft, Drafted, Identity};
use crate::{Parent, Problem, Task};

const MAX_TASKS: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Graph {
    tasks: Vec<Task>,
    places: HashMap<Identity, usize>,
    names: HashSet<String>,
}

impl Graph {
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// Adds the tasks that are new, each with a `suffix` to its name, and gives the places of all.
    /// Fingerprints go first, as they soon find a missing file; then all that waits for no device.
    pub fn absorb<'s>(
        &mut self,
        draft: &Draft,
        suffix: impl Fn(&Identity) -> &'s str,
    ) -> Result<Vec<usize>, Problem> {
        let mut in_order: Vec<_> = draft.iter().collect();
        in_order.sort_by_key(|it| (it.follows_tensors, !it.task.kind.is_fingerprint()));
        for drafted in in_order {
            self.add(draft, drafted, suffix(&drafted.identity));
        }
        if self.tasks.len() > MAX_TASKS {
            return Err(Problem::new(format!("the job comes to over {MAX_TASKS} tasks")));
        }
        Ok(draft.iter().map(|drafted| self.places[&drafted.identity]).collect())
    }

    /// `is_wanted` must hold for the parents of each task that it holds for.
    pub fn absorb_some(&mut self, draft: &Draft, is_wanted: fn(&Drafted) -> bool) {
        draft.iter().filter(|it| is_wanted(it)).for_each(|drafted| self.add(draft, drafted, ""));
    }

    fn add(&mut self, draft: &Draft, drafted: &Drafted, suffix: &str) {
        let Drafted { task: Task { name, kind, parents }, identity, .. } = drafted;
        if self.places.contains_key(identity) {
            return;
        }
        let parents = parents.iter().map(|Parent { role, task }| Parent {
            role: role.clone(),
            task: self.places[&draft[*task].identity],
        });
        let parents = parents.collect();
        let name = self.unique(format!("{name}{suffix}"));
        self.places.insert(*identity, self.tasks.len());
        self.tasks.push(Task { name, kind: kind.clone(), parents });
    }

    fn unique(&mut self, name: String) -> String {
        let others = (2..).map(|number| format!("{name}~{number}"));
        let mut candidates = std::iter::once(name.clone()).chain(others);
        candidates.find(|free| self.names.insert(free.clone())).expect("numbers do not run out")
    }
}
