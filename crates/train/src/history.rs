//! What a stage remembers of its steps and validations, besides what its engine holds.

use std::sync::Arc;

use mmt_spec::{StepMetrics, Validation};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::state::{State, Weights};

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

/// Only rank 0 keeps more than the progress.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub progress: Progress,
    /// The lines of `metrics.jsonl`.
    pub metrics: Vec<u8>,
    /// The state at `progress.best`.
    pub best: Option<Arc<State>>,
    /// The weights at each of `progress.runners_up`.
    pub runners_up: Vec<Weights>,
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

    /// Ranks a validation among the earlier ones, and keeps the `count` best. Rank 0 gives the
    /// `weights` that were validated. Only if they are the best is their whole `state` made, and
    /// only once the moments that it replaces are freed.
    pub fn rank(
        &mut self,
        validation: &Validation,
        count: usize,
        weights: Option<Weights>,
        state: impl FnOnce(Weights) -> Result<State>,
    ) -> Result<()> {
        let Progress { best, runners_up, misses, .. } = &mut self.progress;
        let (beaten, weights) = if validation.best {
            *misses = 0;
            let earlier = self.best.take().map(|state| state.weights.clone());
            self.best = weights.map(state).transpose()?.map(Arc::new);
            (best.replace(validation.clone()), earlier)
        } else {
            *misses += 1;
            (Some(validation.clone()), weights)
        };
        let Some(beaten) = beaten else { return Ok(()) };
        // Of two equal validations, the earlier is the better.
        let is_ahead =
            |it: &Validation| it.rank_against(&beaten).then(it.step.cmp(&beaten.step)).is_lt();
        let place = runners_up.partition_point(is_ahead);
        runners_up.insert(place, beaten);
        runners_up.truncate(count.saturating_sub(1));
        if let Some(weights) = weights {
            self.runners_up.insert(place, weights);
            self.runners_up.truncate(runners_up.len());
        }
        Ok(())
    }
}
