//! Turning a rank's many steps into an occasional report.

use std::collections::VecDeque;

use mmt_proto::Progress;
use mmt_spec::StepMetrics;

use super::relay::json;

/// The curves get at most this many steps from one report, and lose any further ones.
const MAX_STEPS: usize = 256;
/// Speed is averaged over about this long.
const WINDOW_SECONDS: f64 = 5.0;

#[derive(Default)]
pub struct Meter {
    progress: Progress,
    /// The latest steps' target tokens and seconds, and their sums.
    window: VecDeque<(u64, f64)>,
    tokens: u64,
    seconds: f64,
    unreported: bool,
}

impl Meter {
    pub fn progress(&mut self, done: u64, total: u64) {
        (self.progress.step, self.progress.total_steps) = (done, total);
        self.unreported = true;
    }

    pub fn step(&mut self, step: &StepMetrics) {
        self.window.push_back((step.target_tokens, step.seconds));
        self.tokens += step.target_tokens;
        self.seconds += step.seconds;
        while let Some(&(tokens, seconds)) = self.window.front()
            && self.seconds - seconds >= WINDOW_SECONDS
        {
            self.window.pop_front();
            self.tokens -= tokens;
            self.seconds -= seconds;
        }
        let speed = self.tokens as f64 / self.seconds;
        self.progress.tokens_per_second = speed.is_finite().then_some(speed);
        self.progress.loss = Some(step.loss);
        if self.progress.steps_json.len() < MAX_STEPS {
            self.progress.steps_json.push(json(step));
        }
        self.progress(step.step, self.progress.total_steps);
    }

    /// The progress, if it has changed since the last call.
    pub fn take(&mut self) -> Option<Progress> {
        let steps_json = std::mem::take(&mut self.progress.steps_json);
        std::mem::take(&mut self.unreported).then_some(Progress { steps_json, ..self.progress })
    }
}
