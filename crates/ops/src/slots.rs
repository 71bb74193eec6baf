//! Lets an engine keep several memories, of which its tapes use one at a time.

use std::collections::HashMap;

/// The memories that are not in use.
pub(crate) struct Slots<T> {
    parked: HashMap<usize, T>,
    in_use: usize,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { parked: HashMap::new(), in_use: 0 }
    }
}

impl<T> Slots<T> {
    /// Parks `memory`, and replaces it by that of `slot`, or by `empty` if that has none yet.
    pub fn switch(&mut self, memory: &mut T, slot: usize, empty: T) {
        if slot != self.in_use {
            let next = self.parked.remove(&slot).unwrap_or(empty);
            self.parked.insert(self.in_use, std::mem::replace(memory, next));
            self.in_use = slot;
        }
    }

    pub fn parked(&self) -> impl Iterator<Item = &T> {
        self.parked.values()
    }
}
