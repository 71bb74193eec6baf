//! What a stage remembers of its steps and validations, besides what its engine holds.

use mmt_spec::{StepMetrics, Validation};
use serde::{Deserialize, Serialize};

use crate::state::{Floats, State};

/// How far a stage has come. It is the same on all ranks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The last step that is done.
    pub step: u64,
    /// What earlier attempts spent on the steps that they left.
    pub seconds: f64,
    pub best: Option<Validation>,
    /// The next best validations, whose weights are averaged with the best's. The better come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runners_up: Vec<Validation>,
    /// How many validations have followed the best.
    pub misses: u64,
}

/// What a stage keeps of the state that it has just validated.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    /// All of it, as the best so far.
    State,
    /// The weights, at this place among the runners-up.
    Weights(usize),
    Nothing,
}

/// Only rank 0 keeps more than the progress.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub progress: Progress,
    /// The lines of `metrics.jsonl`.
    pub metrics: Vec<u8>,
    /// The state at `progress.best`.
    pub best: Option<State>,
    /// The weights at each of `progress.runners_up`.
    pub runners_up: Vec<Floats>,
}

impl History {
    pub fn add_line(&mut self, step: &StepMetrics) {
        serde_json::to_writer(&mut self.metrics, step).expect("metrics are plain data");
        self.metrics.push(b'\n');
    }

    pub fn replace_last_line(&mut self, step: &StepMetrics) {
        self.metrics.pop();
        let end = self.metrics.iter().rposition(|&byte| byte == b'\n');
        self.metrics.truncate(end.map_or(0, |end| end + 1));
        self.add_line(step);
    }

    /// Ranks a validation among the earlier ones, and keeps the `count` best. The caller then adds what
    /// is to be kept, for which the moments of a beaten best have been freed.
    pub fn rank(&mut self, validation: &Validation, count: usize) -> Keep {
        let Progress { best, runners_up, misses, .. } = &mut self.progress;
        *misses = if validation.best { 0 } else { *misses + 1 };
        let beaten = if validation.best {
            best.replace(validation.clone())
        } else {
            Some(validation.clone())
        };
        let Some(beaten) = beaten else { return Keep::State };
        // Of two equal validations, the earlier is the better.
        let is_ahead =
            |it: &Validation| it.rank_against(&beaten).then(it.step.cmp(&beaten.step)).is_lt();
        let place = runners_up.partition_point(is_ahead);
        runners_up.insert(place, beaten);
        runners_up.truncate(count.saturating_sub(1));
        if !validation.best {
            return if place < runners_up.len() { Keep::Weights(place) } else { Keep::Nothing };
        }
        if let Some(beaten) = self.best.take() {
            self.add_runner_up(place, beaten.weights);
        }
        Keep::State
    }

    pub fn add_runner_up(&mut self, place: usize, weights: Floats) {
        self.runners_up.insert(place, weights);
        self.runners_up.truncate(self.progress.runners_up.len());
    }
}
