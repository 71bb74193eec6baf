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
    has_cancelled: bool,
}

impl Work {
    pub fn open(&self, id: u64) {
        self.state().wanted.insert(id);
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.state().wanted.contains(&id)
    }

    /// Says whether the request was still open. If so, the caller must answer it.
    pub fn close(&self, id: u64) -> bool {
        self.state().wanted.remove(&id)
    }

    /// As [`Work::close`], for a request whose work may not be done.
    pub fn cancel(&self, id: u64) -> bool {
        let mut state = self.state();
        state.has_cancelled = true;
        state.wanted.remove(&id)
    }

    /// Says whether a request was cancelled since the last call.
    pub fn take_cancelled(&self) -> bool {
        std::mem::take(&mut self.state().has_cancelled)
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
