//! What the thread that reads requests and the one that translates know of each other.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct Work(Mutex<State>);

#[derive(Default)]
struct State {
    /// The ids of the translations that have been neither answered nor cancelled.
    wanted: HashSet<u64>,
    progress: u64,
}

impl Work {
    pub fn open(&self, id: u64) {
        self.state().wanted.insert(id);
    }

    /// Says that these requests need no more work.
    pub fn close(&self, ids: &[u64]) {
        let mut state = self.state();
        for id in ids {
            state.wanted.remove(id);
        }
    }

    /// Counts a step of a request's search, and says whether to take it.
    pub fn step(&self, id: u64) -> bool {
        let mut state = self.state();
        state.progress += 1;
        state.wanted.contains(&id)
    }

    pub fn progress(&self) -> u64 {
        self.state().progress
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
