//! Where and how a job's tensor tasks run.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The choices that change a result's bits. They are settled once for a job, and enter the keys
/// of its tensor tasks. The number of ranks is not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Execution {
    pub device: DeviceKind,
    pub precision: Precision,
    pub kernels: Kernels,
}

impl Execution {
    /// What a job gets that chooses nothing.
    pub fn default_on(device: DeviceKind) -> Self {
        let precision = match device {
            DeviceKind::Cpu => Precision::F32,
            DeviceKind::Cuda => Precision::Bf16,
        };
        Self { device, precision, kernels: Kernels::default() }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    Cpu,
    Cuda,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    F32,
    /// Products are in bf16, and the master weights stay in f32.
    Bf16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kernels {
    #[default]
    Fused,
    /// The slow reference implementation.
    Candle,
}

/// The devices that a stage may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "resources such as {device: cuda, max: 8}")]
pub struct Resources {
    /// By default, the job takes GPUs if the cluster has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceKind>,
    pub min: usize,
    /// By default, a stage takes as many devices as are free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<usize>,
}

impl Default for Resources {
    fn default() -> Self {
        Self { device: None, min: 1, max: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "checkpoints such as {every: 10m, keep: 2}")]
pub struct Checkpoint {
    pub every: Interval,
    /// How many of a stage's newest checkpoints stay on disk.
    pub keep: usize,
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self { every: Interval::Time(Duration::from_secs(300)), keep: 2 }
    }
}

/// Which steps of each stage are traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a trace such as {after: 10, steps: 3}")]
pub struct Trace {
    /// How many steps come first, counted from where the stage starts or resumes.
    pub after: u64,
    /// How many steps are traced, from 1 to 100.
    #[serde(deserialize_with = "traced_steps")]
    pub steps: u64,
}

/// A step has about a thousand spans, which wait in memory.
fn traced_steps<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    match u64::deserialize(input)? {
        steps @ 1..=100 => Ok(steps),
        steps => Err(de::Error::custom(format!("must be from 1 to 100, not {steps}"))),
    }
}

impl Default for Trace {
    fn default() -> Self {
        Self { after: 10, steps: 3 }
    }
}

/// Written as a number of steps, `500`, or as a duration, `10m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(untagged)]
pub enum Interval {
    Steps(u64),
    Time(#[schemars(with = "String")] Duration),
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Steps(steps) => output.serialize_u64(steps),
            Self::Time(time) => output.collect_str(&humantime::format_duration(time)),
        }
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(IntervalVisitor)
    }
}

struct IntervalVisitor;

impl de::Visitor<'_> for IntervalVisitor {
    type Value = Interval;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number of steps, or a duration such as 10m")
    }

    fn visit_u64<E: de::Error>(self, steps: u64) -> Result<Interval, E> {
        Ok(Interval::Steps(steps))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Interval, E> {
        humantime::parse_duration(text)
            .map(Interval::Time)
            .map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}
