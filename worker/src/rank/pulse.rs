//! Tells the daemon's watchdog that the rank's work is advancing.
//!
//! Work has advanced when a piece of it has ended: a kernel, a call to the engine, or a counted part
//! of a data task. Waiting for S3 counts too, as every request ends by itself.
//!
//! Merely being busy does not, or a rank that loops would never be noticed. But some work reports
//! nothing until it is over, such as learning a vocabulary's merges. So after each advance a rank
//! has an allowance of busy time. Only time on the processor or the disk uses it up, so a rank on a
//! crowded machine loses nothing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use mmt_artifacts::s3;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use super::outbox::send;
use super::watched::HAS_STEPPED;
use crate::protocol::FromRank;

const INTERVAL: Duration = Duration::from_millis(200);
/// This is more than idle threads use in an interval, and less than a starved rank gets.
const BUSY_CPU_TIME: Duration = Duration::from_millis(1);
/// The allowance is one hang timeout while training, where no silent work is long, and this many
/// at any other time.
const TIMEOUTS_OUTSIDE_TRAINING: u32 = 10;

static ADVANCES: AtomicU64 = AtomicU64::new(0);
static WAITS_FOR_GPU: AtomicBool = AtomicBool::new(false);

/// Notes that a piece of work has ended.
pub fn advance() {
    ADVANCES.fetch_add(1, Ordering::Relaxed);
}

/// A host that waits for its GPU spins, so during such a call being busy counts for nothing.
pub fn during_engine_call<T>(on_gpu: bool, call: impl FnOnce() -> T) -> T {
    WAITS_FOR_GPU.store(on_gpu, Ordering::Relaxed);
    let result = call();
    WAITS_FOR_GPU.store(false, Ordering::Relaxed);
    advance();
    result
}

/// The thread only measures what the others have done. By itself it sends no pulse.
pub fn start(hang_timeout: Duration) {
    thread::spawn(move || {
        let mut monitor = Monitor { hang_timeout, last: Sample::take(), busy: Duration::ZERO };
        let mut was_out = false;
        loop {
            thread::sleep(INTERVAL);
            if monitor.has_advanced(Sample::take()) {
                send(&FromRank::Pulse);
            }
            let outage = s3::outage();
            if let Some(cause) = outage.as_ref().filter(|_| !was_out) {
                send(&FromRank::Log(format!("warning: waiting for S3: {cause}")));
            }
            was_out = outage.is_some();
        }
    });
}

/// What the process has done since it started, and what it is doing.
#[derive(Clone, Copy, Default)]
struct Sample {
    advances: u64,
    /// It covers all threads but the one that asks.
    cpu_time: Duration,
    /// A mapped file on a network file system may show only as page faults, so these count too.
    disk_blocks: i64,
    is_training: bool,
    waits_for_gpu: bool,
    waits_for_s3: bool,
}

impl Sample {
    fn take() -> Self {
        let [thread, process] = [UsageWho::RUSAGE_THREAD, UsageWho::RUSAGE_SELF]
            .map(|who| getrusage(who).expect("a process may read its own usage"));
        let [own, all] = [thread, process].map(|usage| usage.user_time() + usage.system_time());
        Self {
            advances: ADVANCES.load(Ordering::Relaxed) + mmt_ops::operations_run(),
            cpu_time: Duration::from_micros((all - own).num_microseconds().try_into().unwrap_or(0)),
            disk_blocks: process.block_reads()
                + process.block_writes()
                + process.major_page_faults(),
            is_training: HAS_STEPPED.load(Ordering::Relaxed),
            waits_for_gpu: WAITS_FOR_GPU.load(Ordering::Relaxed),
            waits_for_s3: s3::is_waiting(),
        }
    }
}

struct Monitor {
    hang_timeout: Duration,
    last: Sample,
    /// How long the rank has been busy since its last advance.
    busy: Duration,
}

impl Monitor {
    /// Judges the interval that ends with `now`.
    fn has_advanced(&mut self, now: Sample) -> bool {
        let last = std::mem::replace(&mut self.last, now);
        if now.advances != last.advances {
            self.busy = Duration::ZERO;
            return true;
        }
        let cpu_time = now.cpu_time.saturating_sub(last.cpu_time);
        let is_busy = cpu_time >= BUSY_CPU_TIME || now.disk_blocks > last.disk_blocks;
        if is_busy {
            self.busy += cpu_time.clamp(BUSY_CPU_TIME, INTERVAL);
        }
        let timeouts = if now.is_training { 1 } else { TIMEOUTS_OUTSIDE_TRAINING };
        now.waits_for_s3
            || (is_busy && !now.waits_for_gpu && self.busy <= self.hang_timeout * timeouts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts the pulses in 1,000 intervals, in each of which the rank does `work`. The hang
    /// timeout is 10 intervals.
    fn pulses(mut sample: Sample, work: impl Fn(&mut Sample, u64)) -> usize {
        let mut monitor =
            Monitor { hang_timeout: INTERVAL * 10, last: sample, busy: Duration::ZERO };
        let has_pulse = |&interval: &u64| {
            work(&mut sample, interval);
            monitor.has_advanced(sample)
        };
        (0..1_000).filter(has_pulse).count()
    }

    #[test]
    fn being_busy_counts_only_for_a_while() {
        let (idle, training) =
            (Sample::default(), Sample { is_training: true, ..Sample::default() });
        let spin = |sample: &mut Sample, _| sample.cpu_time += INTERVAL * 8;
        assert_eq!(pulses(idle, |_, _| {}), 0);
        assert_eq!(pulses(idle, spin), 100);
        assert_eq!(pulses(training, spin), 10);
        assert_eq!(pulses(Sample { waits_for_gpu: true, ..training }, spin), 0);
    }

    #[test]
    fn slow_work_and_waiting_for_s3_count_for_as_long_as_they_last() {
        let training = Sample { is_training: true, ..Sample::default() };
        let starved = |sample: &mut Sample, interval| {
            sample.cpu_time += INTERVAL / 20;
            sample.advances = interval / 200;
        };
        assert_eq!(pulses(training, starved), 1_000);
        assert_eq!(pulses(training, |sample, _| sample.disk_blocks += 1), 1_000);
        assert_eq!(pulses(Sample { waits_for_s3: true, ..training }, |_, _| {}), 1_000);
    }
}
