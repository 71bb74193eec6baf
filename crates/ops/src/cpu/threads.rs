//! Spreads tasks over the current rayon pool. No result may depend on which thread takes which.

use rayon::iter::{ParallelBridge, ParallelIterator};

/// How many rows make a task, in kernels that pass over each row once or twice.
pub(super) const TASK_ROWS: usize = 64;

pub(super) fn each<T: Send>(tasks: impl Iterator<Item = T> + Send, run: impl Fn(T) + Send + Sync) {
    let lone_task = tasks.size_hint().1.is_some_and(|most| most <= 1);
    if lone_task || rayon::current_num_threads() == 1 {
        tasks.for_each(run);
    } else {
        tasks.par_bridge().for_each(run);
    }
}

/// Moves to one of the pool's threads, so that the calls to [`each`] in `work` need not wake one
/// and sleep.
pub(super) fn within_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if rayon::current_num_threads() == 1 { work() } else { rayon::scope(|_| work()) }
}

/// One thread's share of `columns`, in whole cache lines.
pub(super) fn share_of(columns: usize) -> usize {
    columns.div_ceil(rayon::current_num_threads()).next_multiple_of(super::buffer::LINE)
}
