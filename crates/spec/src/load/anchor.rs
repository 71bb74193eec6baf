//! Makes the paths in a job absolute, while it is still known which file wrote them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::edit::tree;
use crate::{Problem, files, hub_name, job_id};

/// The keys that hold the path of data. `*` stands for any name or number.
const DATA: &[&str] = &[
    "data.*.*.path",
    "data.*.*.files.*",
    "other_jobs.*.data.*.*.path",
    "other_jobs.*.data.*.*.files.*",
];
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

/// Makes each relative path start at `folder`, or for data at `data_dir` if there is one. Gives the
/// start of the data's paths, if any was relative.
pub(super) fn anchor_paths(
    tree: &mut Value,
    folder: &Path,
    data_dir: Option<&Path>,
) -> Result<Option<PathBuf>, Problem> {
    let (data_dir, mut has_relative_data) = (data_dir.unwrap_or(folder), false);
    for key in DATA {
        for value in values(tree, key) {
            has_relative_data |= anchor(value, data_dir)?;
        }
    }
    for key in OTHERS {
        for value in values(tree, key).into_iter().filter(|value| !is_job_id(value, folder)) {
            anchor(value, folder)?;
            if key.ends_with(".job") {
                resolve(value);
            }
        }
    }
    let start = has_relative_data.then(|| std::path::absolute(data_dir.join(".")));
    Ok(start.transpose().map_err(Problem::new)?.map(|start| start.components().collect()))
}

/// A saved model's folder may have such a name too.
fn is_job_id(value: &Value, folder: &Path) -> bool {
    let id = value.as_str().and_then(|text| job_id(Path::new(text)));
    id.is_some_and(|id| !folder.join(id).join(files::MODEL_CONFIG).exists())
}

fn values<'a>(tree: &'a mut Value, key: &str) -> Vec<&'a mut Value> {
    key.split('.').fold(vec![tree], |values, part| {
        values.into_iter().flat_map(|value| children(value, part)).collect()
    })
}

fn children<'a>(value: &'a mut Value, part: &str) -> Vec<&'a mut Value> {
    match (value, part) {
        (Value::Array(items), "*") => items.iter_mut().collect(),
        (Value::Object(map), "*") => map.values_mut().collect(),
        (value, _) => value.get_mut(part).into_iter().collect(),
    }
}

/// Says whether the path was relative.
pub(super) fn anchor(value: &mut Value, folder: &Path) -> Result<bool, Problem> {
    // Empty paths, URLs and published models' names stay as they are, for the checks to judge.
    let is_relative = |path: &str| {
        !path.is_empty() && !path.contains("://") && hub_name(Path::new(path)).is_none()
    };
    let Some(path) = tree::text(value).filter(|path| is_relative(path)) else { return Ok(false) };
    let absolute = std::path::absolute(folder.join(path)).map_err(Problem::new)?;
    *value = serde_json::to_value(absolute).map_err(Problem::new)?;
    Ok(true)
}

/// Gives a job file its one true path, or two jobs that name each other through `..` would never
/// end. A file that is not there is reported when it is read.
fn resolve(value: &mut Value) {
    let real = value.as_str().and_then(|path| Path::new(path).canonicalize().ok());
    if let Some(real) = real.as_deref().and_then(Path::to_str) {
        *value = real.into();
    }
}
