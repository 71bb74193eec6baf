//! Tells the daemon's watchdog that the rank's work is advancing.
//!
//! Work has advanced when a call to a GPU has returned, or the process has computed or used the
//! disk. A host that waits for its GPU spins, so during a call only the return counts.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::protocol::FromRank;

const INTERVAL: Duration = Duration::from_millis(200);
/// More than idle threads use in an interval, and less than a starved rank gets.
const BUSY_CPU_MICROS: i64 = 1_000;

/// Counts the starts and the ends of calls to the GPU, so it is odd during one.
static GPU_EVENTS: AtomicU64 = AtomicU64::new(0);

pub fn during_gpu_call<T>(call: impl FnOnce() -> T) -> T {
    GPU_EVENTS.fetch_add(1, Ordering::Relaxed);
    let result = call();
    GPU_EVENTS.fetch_add(1, Ordering::Relaxed);
    result
}

/// The thread only measures what the others have done. By itself it sends no pulse.
pub fn start() {
    thread::spawn(|| {
        let mut before = Work::so_far();
        loop {
            thread::sleep(INTERVAL);
            let now = Work::so_far();
            if now.is_beyond(before) {
                super::send(&FromRank::Pulse);
            }
            before = now;
        }
    });
}

#[derive(Clone, Copy, Default)]
struct Work {
    gpu_events: u64,
    /// Of all threads but the one that asks.
    cpu_micros: i64,
    disk_blocks: i64,
}

impl Work {
    fn so_far() -> Self {
        let [thread, process] = [UsageWho::RUSAGE_THREAD, UsageWho::RUSAGE_SELF]
            .map(|who| getrusage(who).expect("a process may read its own usage"));
        let [own, all] = [thread, process].map(|usage| usage.user_time() + usage.system_time());
        Self {
            gpu_events: GPU_EVENTS.load(Ordering::Relaxed),
            cpu_micros: (all - own).num_microseconds(),
            disk_blocks: process.block_reads() + process.block_writes(),
        }
    }

    fn is_beyond(self, earlier: Self) -> bool {
        let waits_for_gpu = !self.gpu_events.is_multiple_of(2);
        let was_busy = self.cpu_micros - earlier.cpu_micros >= BUSY_CPU_MICROS
            || self.disk_blocks > earlier.disk_blocks;
        self.gpu_events > earlier.gpu_events || (was_busy && !waits_for_gpu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_spins_while_it_waits_for_its_gpu_makes_no_progress() {
        for gpu_events in [0, 7, 8] {
            let before = Work { gpu_events, ..Work::default() };
            let advances = |now: Work| now.is_beyond(before);
            assert!(!advances(Work { cpu_micros: 100, ..before }));
            assert!(advances(Work { gpu_events: gpu_events + 2, ..before }));
            assert_eq!(advances(Work { cpu_micros: 200_000, ..before }), gpu_events != 7);
            assert_eq!(advances(Work { disk_blocks: 1, ..before }), gpu_events != 7);
        }
    }
}
