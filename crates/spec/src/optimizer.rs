//! Adam and its learning-rate schedule.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an optimizer such as {warmup: 4000}")]
pub struct Optimizer {
    /// The peak rate. Read it through [`Optimizer::peak_rate`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning_rate: Option<f64>,
    /// Steps over which the rate climbs to its peak; at least 1.
    pub warmup: u64,
    pub betas: [f64; 2],
    /// The largest norm of the whole gradient, beyond which it is scaled down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<f64>,
    pub schedule: Schedule,
}

/// What the rate does after the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// peak · √(warmup / n). Later stages may carry it on.
    InverseSqrt,
    /// A straight line to zero at the stage's end, so the next stage always restarts.
    Linear,
}

impl Default for Optimizer {
    fn default() -> Self {
        Self {
            learning_rate: None,
            warmup: 4000,
            betas: [0.9, 0.98],
            clip: None,
            schedule: Schedule::InverseSqrt,
        }
    }
}

impl Optimizer {
    /// The job's peak rate, or else the Transformer's own, (width · warmup)^-0.5.
    pub fn peak_rate(&self, width: usize) -> f64 {
        self.learning_rate.unwrap_or_else(|| 1.0 / (width as f64 * self.warmup as f64).sqrt())
    }
}
