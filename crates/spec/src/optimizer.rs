//! Adam and its learning-rate schedule.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an optimizer such as {warmup: 4000}")]
pub struct Optimizer {
    /// The peak rate, which by default is (width · warmup)^-0.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning_rate: Option<f64>,
    /// Steps over which the rate climbs to its peak.
    pub warmup: u64,
    pub betas: [f64; 2],
    /// The largest norm of the whole gradient, beyond which it is scaled down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<f64>,
    pub schedule: Schedule,
}

/// A stage's own optimizer. The keys that it leaves out are the job's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an optimizer such as {warmup: 4000}")]
pub struct StageOptimizer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub betas: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

/// What the rate does after the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Schedule {
    /// peak · √(warmup / n). Later stages may carry it on.
    InverseSqrt,
    /// A straight line to zero at the stage's end, so the next stage always restarts.
    Linear,
    /// Level, but cut whenever validation stalls.
    #[serde(untagged)]
    Plateau { plateau: Plateau },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a plateau such as {factor: 0.7, patience: 8}")]
pub struct Plateau {
    /// What a cut multiplies the rate by.
    pub factor: f64,
    /// The validations in a row without a gain that bring a cut.
    pub patience: u64,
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

impl StageOptimizer {
    pub(crate) fn over(&self, job: &Optimizer) -> Optimizer {
        Optimizer {
            learning_rate: self.learning_rate.or(job.learning_rate),
            warmup: self.warmup.unwrap_or(job.warmup),
            betas: self.betas.unwrap_or(job.betas),
            clip: self.clip.or(job.clip),
            schedule: self.schedule.unwrap_or(job.schedule),
        }
    }
}

impl From<Optimizer> for StageOptimizer {
    fn from(Optimizer { learning_rate, warmup, betas, clip, schedule }: Optimizer) -> Self {
        let (warmup, betas, schedule) = (Some(warmup), Some(betas), Some(schedule));
        Self { learning_rate, warmup, betas, clip, schedule }
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ScheduleVisitor)
    }
}

struct ScheduleVisitor;

impl<'de> Visitor<'de> for ScheduleVisitor {
    type Value = Schedule;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("inverse-sqrt, linear or {plateau: {factor: 0.7, patience: 8}}")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Schedule, E> {
        match name {
            "inverse-sqrt" => Ok(Schedule::InverseSqrt),
            "linear" => Ok(Schedule::Linear),
            _ => Err(E::invalid_value(de::Unexpected::Str(name), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Schedule, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            plateau: Plateau,
        }
        let Keys { plateau } = Keys::deserialize(de::value::MapAccessDeserializer::new(map))?;
        Ok(Schedule::Plateau { plateau })
    }
}
