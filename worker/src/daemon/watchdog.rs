//! Notices a rank that has stopped making progress.
//!
//! That alone is no hang, since the rank may be waiting for a busy peer on another node. The
//! coordinator restarts an attempt once all its ranks have stalled.

use std::time::Duration;

/// For how long a rank may make no progress.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// While it starts, when a cold file system or NCCL can be silent for minutes.
    pub start: Duration,
    pub hang: Duration,
}

pub struct Watchdog {
    timeouts: Timeouts,
    /// What the rank is doing to start, until it has.
    pub starting: Option<String>,
    idle: Duration,
}

impl Watchdog {
    pub fn new(timeouts: Timeouts) -> Self {
        Self { timeouts, starting: None, idle: Duration::ZERO }
    }

    /// Says whether a stall has just begun. The time comes in ticks and not from a clock, so that
    /// a pause of the whole machine does not count.
    pub fn tick(&mut self, tick: Duration) -> bool {
        let was_stalled = self.is_stalled();
        self.idle += tick;
        self.is_stalled() && !was_stalled
    }

    /// Says whether a stall has just ended.
    pub fn feed(&mut self) -> bool {
        let was_stalled = self.is_stalled();
        self.idle = Duration::ZERO;
        was_stalled
    }

    pub fn idle_secs(&self) -> u64 {
        self.idle.as_secs()
    }

    fn is_stalled(&self) -> bool {
        self.idle >= if self.starting.is_some() { self.timeouts.start } else { self.timeouts.hang }
    }
}
