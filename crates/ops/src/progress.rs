//! A sign of life from the back ends that work on the host.

use std::sync::atomic::{AtomicU64, Ordering};

static OPERATIONS: AtomicU64 = AtomicU64::new(0);

/// Counts the operations that the CPU and reference back ends of this process have finished, by
/// which a watchdog tells a slow step from a hang.
pub fn operations_run() -> u64 {
    OPERATIONS.load(Ordering::Relaxed)
}

pub(crate) fn count_operation() {
    OPERATIONS.fetch_add(1, Ordering::Relaxed);
}
