//! Measures how long ranks wait for each other, and how long their exchange takes.

use std::time::{Duration, Instant};

use mmt_ops::{Layout, Meter, Reading, Update};
use mmt_spec::StepMetrics;
use serde::{Deserialize, Serialize};

use crate::{OpenEngine, RankId, Result};

/// A [`Timing`] covers at least this many seconds of steps.
const WINDOW_SECONDS: f64 = 1.0;
/// The most floats whose sums [`time_all_reduce`] checks one by one.
const CHECKED_FLOATS: usize = 1 << 20;

/// One rank's latest training steps. The rank that waits least is the one that the others wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub steps: u64,
    pub seconds: f64,
    /// The part of `seconds` in which it waited for the other ranks and the network.
    pub waited_seconds: f64,
}

/// Cuts a rank's steps into [`Timing`]s.
#[derive(Default)]
pub(crate) struct Stopwatch {
    window: Timing,
    /// What the engine had waited when the window began.
    waited: Duration,
}

impl Stopwatch {
    /// Takes the steps that have `ended`, and all that the engine has `waited` so far.
    pub fn count(&mut self, ended: &[StepMetrics], waited: Duration) -> Option<Timing> {
        self.window.steps += ended.len() as u64;
        self.window.seconds += ended.iter().map(|step| step.seconds).sum::<f64>();
        (self.window.seconds >= WINDOW_SECONDS).then(|| {
            let before = std::mem::replace(self, Self { window: Timing::default(), waited });
            let waited_seconds = (waited - before.waited).as_secs_f64().min(before.window.seconds);
            Timing { waited_seconds, ..before.window }
        })
    }
}

/// Times `rounds` steps that compute nothing, and only exchange the gradients of so many `floats`.
/// Every rank must call it, and counts as one shard. It fails if a sum comes out wrong.
pub fn time_all_reduce(
    open: OpenEngine,
    id: RankId,
    floats: usize,
    rounds: usize,
) -> Result<Vec<Duration>> {
    let mut layout = Layout::new(16, 16);
    layout.add("floats", 1, floats);
    let mut engine = open(&layout)?;
    let (own, all) = (id.rank + 1, (1..=id.ranks).sum::<usize>());
    let wrong = || mmt_ops::Error::Device("a sum over the ranks came out wrong".into()).into();

    let multiples = |of: usize| -> Vec<f32> {
        (0..floats.min(CHECKED_FLOATS)).map(|index| (of * (index % 1000)) as f32).collect()
    };
    let mut values = multiples(own);
    engine.sum_values(&mut values)?;
    if values != multiples(all) {
        return Err(wrong());
    }

    let update =
        Update { rate: 0.0, betas: [0.0; 2], epsilon: 1.0, clip: None, ranges: Vec::new() };
    let mut round = || -> Result<Duration> {
        let started = Instant::now();
        engine.vote(Reading { loss: own as f32, detail: 0.0 })?;
        let mut reports = engine.step(&[Vec::new()], &update)?;
        reports.extend(engine.flush()?);
        let is_right = matches!(&reports[..], [report]
            if report.readings[Meter::VOTES].loss == all as f32 && report.gradient_norm == 0.0);
        is_right.then(|| started.elapsed()).ok_or_else(wrong)
    };
    // A GPU sends its updated weights beside the next step, so two rounds make all connections.
    round()?;
    round()?;
    let times = (0..rounds).map(|_| round()).collect::<Result<_>>()?;
    // No rank may leave while another still needs its last weights.
    engine.sum_values(&mut [0.0])?;
    Ok(times)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timing_covers_the_steps_since_the_last() {
        let (mut stopwatch, step) = (Stopwatch::default(), StepMetrics::default());
        let ended = [StepMetrics { seconds: 0.5, ..step }];
        let timings =
            [125, 250, 250, 750].map(|ms| stopwatch.count(&ended, Duration::from_millis(ms)));
        let timing = |waited_seconds| Some(Timing { steps: 2, seconds: 1.0, waited_seconds });
        assert_eq!(timings, [None, timing(0.25), None, timing(0.5)]);
    }
}
