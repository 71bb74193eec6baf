//! Keys and values that job files reserve, and that this version cannot run.

use serde_json::Value;

use super::merge;
use crate::Problem;
use crate::problem::Under;

/// A key, in which `*` stands for any name or number; which of its values are meant; and what
/// to call them.
type Reserved = (&'static str, fn(&Value) -> bool, &'static str);

const RESERVED: &[Reserved] = &[
    ("init", any, "starting from a saved model"),
    ("sweep", any, "a sweep"),
    ("data.*.*.translate", any, "a translated corpus"),
    ("data.*.*.retrieve", any, "a retrieved corpus"),
    ("data.*.*.format", is_reserved_format, "this format"),
    ("data.*.*.columns", Value::is_object, "a chat export with named columns"),
    ("data.*.*.encoding", any, "choosing an encoding (files are read as UTF-8)"),
    ("data.*.*.language_map", any, "renaming languages"),
    ("data.*.*.clean", any, "choosing how to clean"),
    ("data.*.*.exclude", any, "excluding held-out dialogues"),
    ("data.*.*.path", is_url, "reading from a URL"),
    ("data.*.*.files.*", is_url, "reading from a URL"),
    ("optimizer.schedule.plateau", any, "the plateau schedule"),
    ("stages.*.optimizer.schedule.plateau", any, "the plateau schedule"),
    ("stages.*.context.encoder", is_reserved_encoder, "a context encoder other than `flat`"),
    ("evaluate.reverse_model", any, "context from a reverse model"),
    ("stages.*.evaluate.reverse_model", any, "context from a reverse model"),
];

fn any(_: &Value) -> bool {
    true
}

fn is_url(value: &Value) -> bool {
    value.as_str().is_some_and(|path| path.contains("://"))
}

fn is_reserved_format(value: &Value) -> bool {
    matches!(value.as_str(), Some("bmeld" | "taskmaster" | "msctd" | "wmt-chat" | "csv"))
}

fn is_reserved_encoder(value: &Value) -> bool {
    matches!(value.as_str(), Some("gate" | "dia" | "multi-encoder"))
}

pub(super) fn refuse(job: &Value) -> Result<(), Problem> {
    RESERVED
        .iter()
        .try_for_each(|reserved| search(job, &reserved.0.split('.').collect::<Vec<_>>(), reserved))
}

fn search(tree: &Value, pattern: &[&str], reserved: &Reserved) -> Result<(), Problem> {
    let (_, is_meant, what) = reserved;
    match (pattern, tree) {
        ([], _) if is_meant(tree) => {
            Err(Problem::new(format!("{what} is not supported in this version")))
        }
        ([part, rest @ ..], Value::Object(map)) => (map.iter())
            .filter(|(key, _)| *part == "*" || part == key)
            .try_for_each(|(key, child)| search(child, rest, reserved).under(key)),
        (["*", rest @ ..], Value::Array(items)) => {
            items.iter().enumerate().try_for_each(|(index, item)| {
                let key = merge::name(item).unwrap_or_else(|| index.to_string());
                search(item, rest, reserved).under(key)
            })
        }
        _ => Ok(()),
    }
}
