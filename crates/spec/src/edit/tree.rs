//! Finds things in a job's tree of values. A list's item goes by its name, or else by its number.

use serde_json::Value;

/// A scalar as text: `name: 2024` is a name, though YAML reads a number.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The name of a list's item. Only stages have one.
pub(crate) fn name(item: &Value) -> Option<String> {
    text(item.get("name")?)
}

pub(crate) fn position(items: &[Value], part: &str) -> Option<usize> {
    let named = items.iter().position(|item| name(item).as_deref() == Some(part));
    named.or_else(|| part.parse().ok().filter(|&index| index < items.len()))
}

/// As much of `key` as `tree` holds, with list items by number.
pub(crate) fn route(mut tree: &Value, key: &[String]) -> Vec<String> {
    let steps = key.iter().map_while(|part| {
        let (step, child) = match tree {
            Value::Array(items) => {
                let index = position(items, part)?;
                (index.to_string(), &items[index])
            }
            _ => (part.clone(), tree.get(part)?),
        };
        tree = child;
        Some(step)
    });
    steps.collect()
}
