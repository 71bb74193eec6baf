//! What the thread that reads requests and the one that translates know of each other.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mmt_translate::protocol::Pong;

#[derive(Default)]
pub struct Work(Mutex<State>);

#[derive(Default)]
struct State {
    /// The ids of the translations that have been neither answered nor cancelled.
    wanted: HashSet<u64>,
    progress: u64,
    is_translating: bool,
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

    pub fn set_translating(&self, is_translating: bool) {
        self.state().is_translating = is_translating;
    }

    pub fn pong(&self) -> Pong {
        let state = self.state();
        Pong { progress: state.progress, is_translating: state.is_translating }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
