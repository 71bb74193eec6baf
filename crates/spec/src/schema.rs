//! The JSON Schema of a job file, for editors. It comes from the types that a job is read into.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use crate::Job;

/// It knows the keys and their types. Only loading a job tells whether it is complete.
pub fn schema() -> Value {
    // Draft 7 is the one that all editors read.
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let settings = settings.with_transform(RecursiveTransform(as_written));
    let mut schema = settings.into_generator().into_root_schema_for::<Job>().to_value();
    schema["description"] = "An mmt job file.".into();
    schema["properties"]["stages"]["items"]["required"] = json!(["name"]);
    schema["properties"]["extends"] = json!({
        "description": "The job file that this one changes. Maps merge, stages merge by name, \
                        other lists replace, and `null` deletes a key.",
        "type": ["string", "null"],
    });
    schema
}

/// A file may leave any key to the one that it extends, or delete it with `null`.
fn as_written(schema: &mut Schema) {
    schema.remove("required");
    // These are Rust's names for numbers, which validators do not know.
    schema.remove("format");
    if let Some(Value::Object(keys)) = schema.get_mut("properties") {
        keys.values_mut().for_each(allow_null);
    }
    if let Some(values) = schema.get_mut("additionalProperties") {
        allow_null(values);
    }
    // `name: 2024` is a name.
    let is_text = schema.get("type").is_some_and(|types| listed(types).contains(&json!("string")));
    if is_text && ["enum", "const"].into_iter().all(|key| schema.get(key).is_none()) {
        include(schema.get_mut("type"), json!("number"));
    }
}

fn allow_null(schema: &mut Value) {
    include(schema.get_mut("type"), json!("null"));
    include(schema.get_mut("enum"), Value::Null);
    for choices in ["anyOf", "oneOf"] {
        include(schema.get_mut(choices), json!({"type": "null"}));
    }
}

/// Adds `item` to a keyword's list, if the schema has that keyword.
fn include(keyword: Option<&mut Value>, item: Value) {
    if let Some(list) = keyword.filter(|list| !listed(list).contains(&item)) {
        *list = [listed(list), &[item]].concat().into();
    }
}

fn listed(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
