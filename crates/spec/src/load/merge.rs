//! The rules that `extends` and `--set` share: maps merge, stages merge by name, other lists
//! replace, and `null` deletes.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{decode, yaml};
use crate::Problem;
use crate::problem::{Under, suggest};

const MAX_KEY_PARTS: usize = 16;

/// The name of a list's item. Only stages have one.
pub(super) fn name(item: &Value) -> Option<String> {
    decode::text(item.get("name")?)
}

/// Finds an item by its name, or else by its number.
pub(super) fn position(items: &[Value], part: &str) -> Option<usize> {
    let named = items.iter().position(|item| name(item).as_deref() == Some(part));
    named.or_else(|| part.parse().ok().filter(|&index| index < items.len()))
}

/// Lays one job's tree over another's.
pub(super) fn merge(job: &mut Value, mut patch: Value) -> Result<(), Problem> {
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
            Some(stage) => {
                deletes_known_losses(stage, &change).under("losses").under(wanted)?;
                overlay(stage, change);
            }
            None => stages.push(change),
        }
    }
    Ok(())
}

/// No later check knows a loss's name, so a slip in it would spoil an ablation in silence.
fn deletes_known_losses(stage: &Value, change: &Value) -> Result<(), Problem> {
    let (Some(known), Some(changes)) = (stage["losses"].as_object(), change["losses"].as_object())
    else {
        return Ok(());
    };
    match changes.iter().find(|&(name, loss)| loss.is_null() && !known.contains_key(name)) {
        Some((name, _)) => Err(nothing_to_delete(name, known)),
        None => Ok(()),
    }
}

fn nothing_to_delete(key: &str, map: &Map<String, Value>) -> Problem {
    Problem::new(format!("no `{key}` to delete; {}", suggest(key, map.keys())))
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
        // Most often an unset shell variable, which must not delete the key in silence.
        if value.trim().is_empty() {
            return Err(Problem::new("the value is empty; write `null` to delete the key"));
        }
        Self::new(key, yaml::parse(value).map_err(|fault| Problem::new(fault.message))?)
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
    pub(super) fn extends(&self) -> Option<&Value> {
        (self.key == ["extends"]).then_some(&self.value)
    }

    pub fn apply(&self, job: &mut Value) -> Result<(), Problem> {
        match &self.key[..] {
            [top] => merge(job, Value::from_iter([(top.clone(), self.value.clone())])),
            key => set(job, key, self.value.clone()),
        }
    }

    /// How much of `key` this setting spells out, if it has any bearing on it.
    pub fn reach(&self, key: &[String]) -> Option<usize> {
        let shared = self.key.iter().zip(key).take_while(|(own, other)| own == other).count();
        if shared == self.key.len() {
            Some(shared + yaml::route(&self.value, &key[shared..]).len())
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
        // A slip in the key would otherwise leave the job as it was, in silence.
        Value::Object(map) if value.is_null() && !map.contains_key(part) => {
            Err(nothing_to_delete(part, map))
        }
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
