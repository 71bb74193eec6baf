//! What `where` asks of one column.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};

use super::word::Written;

/// A row is kept if its cell meets every part. A bare value or list stands for `is`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Condition {
    /// The cell is one of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub is: Vec<String>,
    /// The cell is none of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not: Vec<String>,
    /// The cell is this time or number, or a later one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The cell is an earlier time or a smaller number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
}

impl Condition {
    /// It takes these values, and no others.
    pub fn one_of(values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { is: values.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let entries = match Written::deserialize(input)? {
            Written::Map(entries) => entries,
            values => vec![("is".to_owned(), values)],
        };
        let mut condition = Self::default();
        for (key, value) in entries {
            match key.as_str() {
                "is" => condition.is = value.words::<D::Error>(&key)?,
                "not" => condition.not = value.words::<D::Error>(&key)?,
                "from" => condition.from = value.word::<D::Error>(&key)?,
                "before" => condition.before = value.word::<D::Error>(&key)?,
                _ => {
                    let cause = format!("unknown key `{key}`; use is, not, from or before");
                    return Err(de::Error::custom(cause));
                }
            }
        }
        if condition == Self::default() {
            let example = "a value, a list of them, or {not: A}, {from: A} or {before: A}";
            return Err(de::Error::custom(format_args!("a condition is {example}")));
        }
        Ok(condition)
    }
}

impl JsonSchema for Condition {
    fn schema_name() -> Cow<'static, str> {
        "Condition".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "boolean", "array", "object"],
            "properties": {
                "is": {"type": ["string", "boolean", "array"]},
                "not": {"type": ["string", "boolean", "array"]},
                "from": {"type": "string"},
                "before": {"type": "string"},
            },
            "additionalProperties": false,
        })
    }
}
