//! Tells a frozen worker from a busy one.
//!
//! It counts ticks and reads no clock, so a pause of the whole machine condemns no worker.

use std::time::Duration;

use mmt_translate_protocol::Pong;

/// At each tick the worker is sent a ping, unless the last one is still unanswered.
pub const TICK: Duration = Duration::from_millis(500);
/// Even a busy worker answers a ping at once, so two seconds without an answer are a fault.
const SILENT_TICKS: u32 = 4;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Well,
    /// It should get no new callers, but may yet recover.
    Silent,
    Frozen,
}

pub struct Watchdog {
    limit: u32,
    ticks_without_pong: u32,
    /// The ticks in a row at which the worker had work and had got no further.
    ticks_without_progress: u32,
    last_pong: Pong,
}

impl Watchdog {
    pub fn new(timeout: Duration) -> Self {
        let limit = timeout.div_duration_f32(TICK) as u32;
        let last_pong = Pong { progress: 0, is_translating: false };
        Self { limit, ticks_without_pong: 0, ticks_without_progress: 0, last_pong }
    }

    pub fn awaits_pong(&self) -> bool {
        self.ticks_without_pong > 0
    }

    /// Takes the answer to a ping.
    pub fn hear(&mut self, pong: Pong) {
        self.ticks_without_pong = 0;
        if std::mem::replace(&mut self.last_pong, pong).progress != pong.progress {
            self.see_progress();
        }
    }

    pub fn see_progress(&mut self) {
        self.ticks_without_progress = 0;
    }

    pub fn tick(&mut self, has_callers: bool) -> Verdict {
        // Callers who give up and leave must not hide that the model has frozen.
        let has_work = has_callers || self.last_pong.is_translating;
        self.ticks_without_pong += 1;
        self.ticks_without_progress = if has_work { self.ticks_without_progress + 1 } else { 0 };
        if self.ticks_without_pong.max(self.ticks_without_progress) > self.limit {
            Verdict::Frozen
        } else if self.ticks_without_pong > SILENT_TICKS {
            Verdict::Silent
        } else {
            Verdict::Well
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first letter of each verdict, for a worker whose pong at each tick is `pong`.
    fn verdicts(has_callers: bool, pong: impl Fn(u64) -> Option<Pong>) -> String {
        let mut watchdog = Watchdog::new(Duration::from_secs(4));
        let verdict = |tick| {
            let verdict = format!("{:?}", watchdog.tick(has_callers));
            pong(tick).into_iter().for_each(|pong| watchdog.hear(pong));
            verdict[..1].to_owned()
        };
        (0..10).map(verdict).collect()
    }

    #[test]
    fn only_silence_or_work_that_stands_still_is_a_fault() {
        let idle = Pong { progress: 0, is_translating: false };
        let at = |progress| Some(Pong { progress, is_translating: true });
        assert_eq!(verdicts(false, |_| Some(idle)), "WWWWWWWWWW");
        assert_eq!(verdicts(true, |tick| at(tick / 6)), "WWWWWWWWWW");
        assert_eq!(verdicts(true, |_| Some(idle)), "WWWWWWWWFF");
        assert_eq!(verdicts(false, |_| at(0)), "WWWWWWWWWF");
        assert_eq!(verdicts(false, |_| None), "WWWWSSSSFF");
        assert_eq!(verdicts(false, |tick| (tick > 4).then_some(idle)), "WWWWSSWWWW");
    }
}
