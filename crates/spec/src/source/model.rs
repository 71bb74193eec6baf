//! The ways in which a job names a trained model.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

/// A stage's name, `{model: DIR}` or `{job: FILE, stage: NAME}`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum ModelRef {
    /// A stage of this job.
    Stage(String),
    Saved {
        model: PathBuf,
    },
    /// A stage of another job.
    Job {
        job: PathBuf,
        stage: String,
    },
}

impl ModelRef {
    /// Where no stage of this job could serve, a bare word is a saved model's folder.
    pub(crate) fn of_another_job<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Self>, D::Error> {
        Ok(Some(match Self::deserialize(input)? {
            Self::Stage(folder) => Self::Saved { model: folder.into() },
            other => other,
        }))
    }
}

impl<'de> Deserialize<'de> for ModelRef {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Shape)
    }
}

const SHAPES: &str = "a stage's name, {model: DIR} or {job: FILE, stage: NAME}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    model: Option<PathBuf>,
    job: Option<PathBuf>,
    stage: Option<String>,
}

struct Shape;

impl<'de> Visitor<'de> for Shape {
    type Value = ModelRef;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SHAPES)
    }

    fn visit_str<E: de::Error>(self, stage: &str) -> Result<ModelRef, E> {
        Ok(ModelRef::Stage(stage.into()))
    }

    fn visit_u64<E: de::Error>(self, stage: u64) -> Result<ModelRef, E> {
        Ok(ModelRef::Stage(stage.to_string()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ModelRef, A::Error> {
        match Keys::deserialize(de::value::MapAccessDeserializer::new(map))? {
            Keys { model: Some(model), job: None, stage: None } => Ok(ModelRef::Saved { model }),
            Keys { model: None, job: Some(job), stage: Some(stage) } => {
                Ok(ModelRef::Job { job, stage })
            }
            _ => Err(de::Error::custom(format_args!("expected {SHAPES}"))),
        }
    }
}
