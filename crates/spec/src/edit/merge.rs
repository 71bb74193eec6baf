//! The rules that `extends` and `--set` share: maps merge, stages merge by name, other lists
//! replace, and `null` deletes.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::tree::{name, position, route};
use super::{deletions, yaml};
use crate::Problem;
use crate::problem::{Under, suggest};

const MAX_KEY_PARTS: usize = 16;

/// Lays one job's tree over another's.
pub(crate) fn merge(job: &mut Value, mut patch: Value) -> Result<(), Problem> {
    if let Some(Value::Array(changes)) = patch.get_mut("stages") {
        let mut stages = job["stages"].as_array().cloned().unwrap_or_default();
        merge_stages(&mut stages, std::mem::take(changes)).under("stages")?;
        *changes = stages;
    }
    // `init` supplies these, so it overrules what was written before it.
    if !patch["init"].is_null() {
        overlay(job, json!({"model": null, "vocabulary": null}));
    }
    // A `null` among a sweep's values deletes its key later, when that value is tried.
    let sweep = patch.get("sweep").filter(|sweep| sweep.is_array()).cloned();
    overlay(job, patch);
    if let Some(sweep) = sweep {
        job["sweep"] = sweep;
    }
    Ok(())
}

fn merge_stages(stages: &mut Vec<Value>, changes: Vec<Value>) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    for (index, change) in changes.into_iter().enumerate() {
        let Some(wanted) = name(&change) else {
            return Err(Problem::new("a stage needs a `name`")).under(index);
        };
        if !seen.insert(wanted.clone()) {
            return Err(Problem::new(format!("two stages are named `{wanted}`"))).under(index);
        }
        match stages.iter_mut().find(|stage| name(stage).as_ref() == Some(&wanted)) {
            Some(stage) => overlay(stage, change),
            None => stages.push(change),
        }
    }
    Ok(())
}

fn overlay(base: &mut Value, patch: Value) {
    match patch {
        Value::Object(changes) => {
            let mut map = if let Value::Object(map) = base.take() { map } else { Map::new() };
            for (key, change) in changes {
                if change.is_null() {
                    map.shift_remove(&key);
                } else {
                    overlay(map.entry(key).or_insert(Value::Null), change);
                }
            }
            *base = map.into();
        }
        Value::Array(items) => *base = items.into_iter().map(without_nulls).collect(),
        scalar => *base = scalar,
    }
}

fn without_nulls(value: Value) -> Value {
    let mut clean = Value::Null;
    overlay(&mut clean, value);
    clean
}

/// One `--set`, or one value of a sweep.
pub(crate) struct Setting {
    key: Vec<String>,
    value: Value,
}

impl Setting {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let usage = || Problem::new("write it as KEY=VALUE, such as stages.finetune.steps=500");
        let (key, value) = text.split_once('=').ok_or_else(usage)?;
        let (parsed, _) = yaml::parse(value).map_err(|fault| Problem::new(fault.message))?;
        // An unset shell variable, or a value that starts with `#`, must not delete the key.
        if parsed.is_null() && !["null", "Null", "NULL", "~"].contains(&value.trim()) {
            return Err(Problem::new("the value is empty; write `null` to delete the key"));
        }
        Self::new(key, parsed)
    }

    pub fn new(path: &str, value: Value) -> Result<Self, Problem> {
        let key: Vec<String> = path.trim().split('.').map(String::from).collect();
        if key.iter().any(String::is_empty) || key.len() > MAX_KEY_PARTS {
            return Err(Problem::new(format!(
                "{path:?} is not a key such as stages.finetune.steps"
            )));
        }
        Ok(Self { key, value })
    }

    /// The new value, if this sets `extends`.
    pub(crate) fn extends(&self) -> Option<&Value> {
        (self.key == ["extends"]).then_some(&self.value)
    }

    pub fn apply(&self, job: &mut Value) -> Result<(), Problem> {
        deletions::check(job, &self.key, &self.value)?;
        match &self.key[..] {
            [top] => merge(job, Value::from_iter([(top.clone(), self.value.clone())])),
            key => set(job, key, self.value.clone()),
        }
    }

    /// How much of `key` this setting spells out, if it has any bearing on it.
    pub fn reach(&self, key: &[String]) -> Option<usize> {
        let shared = self.key.iter().zip(key).take_while(|(own, other)| own == other).count();
        if shared == self.key.len() {
            Some(shared + route(&self.value, &key[shared..]).len())
        } else {
            (shared == key.len() && shared > 0).then_some(shared)
        }
    }
}

fn set(tree: &mut Value, key: &[String], value: Value) -> Result<(), Problem> {
    let Some((part, rest)) = key.split_first() else {
        overlay(tree, value);
        return Ok(());
    };
    let deletes = rest.is_empty() && value.is_null();
    if tree.is_null() {
        *tree = Map::new().into();
    }
    match tree {
        Value::Object(map) if value.is_null() && !map.contains_key(part) => Ok(()),
        Value::Object(map) if deletes => {
            map.shift_remove(part);
            Ok(())
        }
        Value::Object(map) => set(map.entry(part).or_insert(Value::Null), rest, value).under(part),
        Value::Array(items) => match position(items, part) {
            Some(index) if deletes => {
                items.remove(index);
                Ok(())
            }
            Some(index) => set(&mut items[index], rest, value).under(part),
            None => Err(no_such_item(items, part)),
        },
        _ => Err(Problem::new(format!("this is a single value, with no `{part}` inside"))),
    }
}

fn no_such_item(items: &[Value], part: &str) -> Problem {
    let names: Vec<_> = items.iter().filter_map(name).collect();
    Problem::new(if names.is_empty() {
        format!("no item `{part}` in a list of {}, numbered from 0", items.len())
    } else {
        format!("no stage `{part}`; {}", suggest(part, names))
    })
}
