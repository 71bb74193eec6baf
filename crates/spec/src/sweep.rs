//! Rounds of grid search, as a job file writes them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Metric, names, stage::greedy};

/// Trains every point of a grid up to a stage, and fixes the best for what follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a round with `stage`, `validate` and `grid`")]
pub struct SweepRound {
    pub stage: String,
    pub validate: Ranking,
    pub grid: Vec<Axis>,
}

/// How a round's points are scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a validation such as {data: valid, metric: bleu}")]
pub struct Ranking {
    /// The corpora, pooled.
    #[serde(deserialize_with = "names::one_or_many")]
    #[schemars(with = "names::OneOrMany")]
    pub data: Vec<String>,
    #[serde(default)]
    pub metric: Metric,
    #[serde(default = "greedy")]
    pub beam: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an axis such as {set: seed, values: [1, 2]}")]
pub struct Axis {
    /// Keys as `--set` writes them, which all take the same value.
    #[serde(deserialize_with = "names::one_or_many")]
    #[schemars(with = "names::OneOrMany")]
    pub set: Vec<String>,
    pub values: Vec<Value>,
}

impl SweepRound {
    /// The number of its points.
    pub fn size(&self) -> usize {
        self.grid.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul)
    }

    /// Which of each axis's values a point has. The last axis changes fastest.
    pub(crate) fn choices(&self, mut point: usize) -> Vec<usize> {
        let mut choices = vec![0; self.grid.len()];
        for (choice, axis) in choices.iter_mut().zip(&self.grid).rev() {
            (*choice, point) = (point % axis.values.len(), point / axis.values.len());
        }
        choices
    }

    /// Each key that a point sets, and its value.
    pub(crate) fn settings(&self, point: usize) -> IndexMap<String, Value> {
        let axes = self.grid.iter().zip(self.choices(point));
        axes.flat_map(|(axis, at)| axis.set.iter().map(move |key| (key, &axis.values[at])))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// A point's values, each under the last two parts of its axis's first key.
    pub(crate) fn label(&self, point: usize) -> String {
        let label = |(axis, at): (&Axis, usize)| {
            let key = &axis.set[0];
            let start = key.rmatch_indices('.').nth(1).map_or(0, |(dot, _)| dot + 1);
            format!("{}={}", &key[start..], axis.values[at]).replace('"', "")
        };
        self.grid.iter().zip(self.choices(point)).map(label).collect::<Vec<_>>().join(" ")
    }
}
