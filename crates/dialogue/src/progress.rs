//! Progress reports for work that takes long.

use std::sync::atomic::{AtomicU64, Ordering};

/// Hears how much of a phase is done, and how much there is. A new phase starts again from 0.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// About how often one phase reports.
const REPORTS: u64 = 1000;

/// Counts the work of one phase, from any thread.
pub struct Meter<'a> {
    done: AtomicU64,
    total: u64,
    progress: Progress<'a>,
}

impl<'a> Meter<'a> {
    pub fn start(total: u64, progress: Progress<'a>) -> Self {
        progress(0, total);
        Self { done: AtomicU64::new(0), total, progress }
    }

    pub fn advance(&self, amount: u64) {
        let before = self.done.fetch_add(amount, Ordering::Relaxed);
        let (done, stride) = (before + amount, self.total / REPORTS + 1);
        if before / stride != done / stride || (before < done && done == self.total) {
            (self.progress)(done, self.total.max(done));
        }
    }
}
