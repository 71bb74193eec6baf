//! Refuses a `null` that deletes nothing by mistake.
//!
//! A deleted key is gone before the job's keys are checked, so a slip in it would leave the job as
//! it was, in silence. The key must either be there, or be one that every job can have. Names that
//! users choose, such as those of losses, must be there.

use std::sync::LazyLock;

use serde_json::Value;

use super::tree;
use crate::problem::{Problem, Under, suggest};
use crate::schema::schema;

static SCHEMA: LazyLock<Value> = LazyLock::new(schema);

/// Checks every `null` in `change`, which is about to be laid over `job` at `key`.
pub(crate) fn check(job: &Value, key: &[String], change: &Value) -> Result<(), Problem> {
    Place { shapes: alternatives(&SCHEMA), value: job }.check(key, change)
}

/// A place in a job.
struct Place<'a> {
    /// The schemas of what may stand here.
    shapes: Vec<&'static Value>,
    /// What stands here before the change.
    value: &'a Value,
}

impl Place<'_> {
    fn check(&self, key: &[String], change: &Value) -> Result<(), Problem> {
        match (key, change) {
            // A sweep's values may be anything. Each is checked when it is tried.
            _ if self.shapes.contains(&&Value::Bool(true)) => Ok(()),
            ([part, rest @ ..], _) => self.check_inside(part, rest, change),
            ([], Value::Object(changes)) => {
                changes.iter().try_for_each(|(part, change)| self.check_inside(part, &[], change))
            }
            ([], Value::Array(items)) => items.iter().enumerate().try_for_each(|(index, item)| {
                // Stages merge by their names, and any other list is replaced.
                let name = tree::name(item);
                let old = name.as_ref().and_then(|name| self.child(name));
                self.item(old).check(&[], item).under(name.unwrap_or_else(|| index.to_string()))
            }),
            _ => Ok(()),
        }
    }

    fn check_inside(&self, part: &str, rest: &[String], change: &Value) -> Result<(), Problem> {
        let old = self.child(part);
        if self.value.is_array() {
            // Applying the change reports an item that is not there.
            return old.map_or(Ok(()), |_| self.item(old).check(rest, change).under(part));
        }
        let fixed = self.shapes.iter().filter_map(|shape| shape["properties"].as_object());
        if change.is_null() && old.is_none() && !fixed.clone().any(|keys| keys.contains_key(part)) {
            let mut keys: Vec<_> = fixed.flat_map(|keys| keys.keys()).collect();
            if keys.is_empty() {
                keys.extend(self.value.as_object().into_iter().flat_map(|map| map.keys()));
            }
            let message = format!("no such key to delete; {}", suggest(part, keys));
            return Err(Problem::new(message)).under(part);
        }
        let shapes = self.shapes.iter().filter_map(|&shape| {
            shape["properties"].get(part).or_else(|| shape.get("additionalProperties"))
        });
        let shapes = shapes.flat_map(alternatives).collect();
        Place { shapes, value: old.unwrap_or(&Value::Null) }.check(rest, change).under(part)
    }

    fn child(&self, part: &str) -> Option<&Value> {
        match self.value {
            Value::Array(items) => tree::position(items, part).map(|index| &items[index]),
            other => other.get(part),
        }
    }

    fn item<'a>(&self, old: Option<&'a Value>) -> Place<'a> {
        let shapes = self.shapes.iter().filter_map(|&shape| shape.get("items"));
        Place {
            shapes: shapes.flat_map(alternatives).collect(),
            value: old.unwrap_or(&Value::Null),
        }
    }
}

/// `shape`, and each of the shapes that it chooses between.
fn alternatives(shape: &'static Value) -> Vec<&'static Value> {
    // The only reference is that of `other_jobs` to the whole.
    let shape = if shape.get("$ref").is_some() { &SCHEMA } else { shape };
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|key| shape[key].as_array()).flatten();
    choices.flat_map(alternatives).chain([shape]).collect()
}
