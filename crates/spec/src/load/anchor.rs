//! Makes the paths in a job absolute, while it is still known which file wrote them.

use std::path::Path;

use serde_json::Value;

use crate::edit::tree;
use crate::{Problem, hub_name};

/// The keys that hold the path of data. `*` stands for any name or number.
const DATA: &[&str] = &["data.*.*.path", "data.*.*.files.*"];
/// Those that hold the path of a saved model or a job file.
const OTHERS: &[&str] = &[
    "init",
    "data.*.*.with.model",
    "data.*.*.with.job",
    "evaluate.reverse_model",
    "evaluate.reverse_model.model",
    "evaluate.reverse_model.job",
    "stages.*.evaluate.reverse_model",
    "stages.*.evaluate.reverse_model.model",
    "stages.*.evaluate.reverse_model.job",
];

/// Makes each relative path start at `folder`, or for data at `data_dir` if there is one.
pub(super) fn anchor_paths(
    tree: &mut Value,
    folder: &Path,
    data_dir: Option<&Path>,
) -> Result<(), Problem> {
    for (keys, start) in [(DATA, data_dir.unwrap_or(folder)), (OTHERS, folder)] {
        for key in keys {
            let values = key.split('.').fold(vec![&mut *tree], |values, part| {
                values.into_iter().flat_map(|value| children(value, part)).collect()
            });
            for value in values {
                anchor(value, start)?;
                if key.ends_with(".job") {
                    resolve(value);
                }
            }
        }
    }
    Ok(())
}

fn children<'a>(value: &'a mut Value, part: &str) -> Vec<&'a mut Value> {
    match (value, part) {
        (Value::Array(items), "*") => items.iter_mut().collect(),
        (Value::Object(map), "*") => map.values_mut().collect(),
        (value, _) => value.get_mut(part).into_iter().collect(),
    }
}

pub(super) fn anchor(value: &mut Value, folder: &Path) -> Result<(), Problem> {
    // Empty paths, URLs and published models' names stay as they are, for the checks to judge.
    let is_relative = |path: &str| {
        !path.is_empty() && !path.contains("://") && hub_name(Path::new(path)).is_none()
    };
    if let Some(path) = tree::text(value).filter(|path| is_relative(path)) {
        let absolute = std::path::absolute(folder.join(path)).map_err(Problem::new)?;
        *value = serde_json::to_value(absolute).map_err(Problem::new)?;
    }
    Ok(())
}

/// Gives a job file its one true path, or two jobs that name each other through `..` would never
/// end. A file that is not there is reported when it is read.
fn resolve(value: &mut Value) {
    let real = value.as_str().and_then(|path| Path::new(path).canonicalize().ok());
    if let Some(real) = real.as_deref().and_then(Path::to_str) {
        *value = real.into();
    }
}
