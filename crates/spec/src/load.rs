//! From job files and `--set` to a checked plan.

mod decode;
mod merge;
mod unsupported;
mod yaml;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::problem::Under;
use crate::{Job, Plan, Problem};
use decode::Decoder;

const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_FILES: usize = 16;

/// What the command line changes about a job file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Where relative data paths start, in place of the file that wrote them.
    pub data_dir: Option<PathBuf>,
    /// Each is `KEY=VALUE`, applied in order.
    pub set: Vec<String>,
}

/// A [`Problem`], and the place where it was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct LoadError {
    /// `FILE:LINE`, `FILE` or `--set KEY=VALUE`.
    pub place: String,
    pub problem: Problem,
}

/// Reads a job file and those that it extends, applies `overrides`, and checks the result.
pub fn load(path: &Path, overrides: &Overrides) -> Result<Plan, LoadError> {
    let layers = read_layers(path)?;
    let data_dir = overrides.data_dir.as_deref();

    let mut tree = Value::Object(Map::new());
    for layer in layers.iter().rev() {
        let mut patch = layer.tree.clone();
        anchor_paths(&mut patch, data_dir.unwrap_or(layer.folder()))
            .and_then(|()| merge::merge(&mut tree, patch))
            .map_err(|problem| layer.blame(problem))?;
    }
    let mut settings = Vec::new();
    for text in &overrides.set {
        let blame = |problem| LoadError { place: format!("--set {text}"), problem };
        let setting = merge::Setting::parse(text).map_err(blame)?;
        setting.apply(&mut tree).map_err(blame)?;
        anchor_paths(&mut tree, data_dir.unwrap_or(Path::new(""))).map_err(blame)?;
        settings.push((text, setting));
    }

    to_plan(tree).map_err(|problem| {
        // The culprit is whichever spells out most of the key, and among equals the last applied.
        let by_file = layers
            .iter()
            .rev()
            .map(|layer| (yaml::route(&layer.tree, &problem.key).len(), layer.place(&problem.key)));
        let by_setting = (settings.iter())
            .filter_map(|(text, set)| Some((set.reach(&problem.key)?, format!("--set {text}"))));
        let culprit = by_file.chain(by_setting).max_by_key(|(reach, _)| *reach);
        LoadError { place: culprit.expect("there is at least one file").1, problem }
    })
}

fn to_plan(mut tree: Value) -> Result<Plan, Problem> {
    unsupported::refuse(&tree)?;
    // Once before stages inherit the job's optimizer, so that a fault is named where it stands.
    Job::deserialize(Decoder(&tree))?;
    merge::inherit_optimizer(&mut tree);
    Plan::new(Job::deserialize(Decoder(&tree))?)
}

/// One job file.
struct Layer {
    path: PathBuf,
    text: String,
    tree: Value,
}

/// The file at `path`, then the one that it extends, and so on.
fn read_layers(path: &Path) -> Result<Vec<Layer>, LoadError> {
    let text = read_text(path).map_err(|error| LoadError {
        place: path.display().to_string(),
        problem: Problem::new(format!("cannot read the job file: {error}")),
    })?;
    let mut layers = vec![Layer::parse(path.into(), text)?];
    loop {
        let layer = &layers[layers.len() - 1];
        let next = layer.extended(layers.len()).under("extends");
        match next.map_err(|problem| layer.blame(problem))? {
            Some((path, text)) => layers.push(Layer::parse(path, text)?),
            None => break,
        }
    }
    for layer in &mut layers {
        layer.tree["extends"] = Value::Null;
    }
    Ok(layers)
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} KiB", MAX_FILE_BYTES >> 10)));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8"))
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

impl Layer {
    fn parse(path: PathBuf, text: String) -> Result<Self, LoadError> {
        let (line, problem) = match yaml::parse(&text) {
            Ok(tree) if tree.is_object() => return Ok(Self { path, text, tree }),
            Ok(_) => (None, Problem::new("a job file holds keys such as `name:` and `stages:`")),
            Err(fault) => (fault.line, Problem::new(fault.message)),
        };
        Err(LoadError { place: place(path.display(), line), problem })
    }

    fn folder(&self) -> &Path {
        self.path.parent().expect("a file lies in a folder")
    }

    /// The path and text of the file that this one extends.
    fn extended(&self, files_so_far: usize) -> Result<Option<(PathBuf, String)>, Problem> {
        let Some(name) = Option::<PathBuf>::deserialize(Decoder(&self.tree["extends"]))? else {
            return Ok(None);
        };
        if files_so_far == MAX_FILES {
            let message = format!("files extend each other in a circle, or over {MAX_FILES} deep");
            return Err(Problem::new(message));
        }
        let path = self.folder().join(name);
        match read_text(&path) {
            Ok(text) => Ok(Some((path, text))),
            Err(error) => Err(Problem::new(format!("cannot read {}: {error}", path.display()))),
        }
    }

    fn place(&self, key: &[String]) -> String {
        place(self.path.display(), yaml::line(&self.text, &yaml::route(&self.tree, key)))
    }

    fn blame(&self, problem: Problem) -> LoadError {
        LoadError { place: self.place(&problem.key), problem }
    }
}

fn place(file: impl fmt::Display, line: Option<usize>) -> String {
    line.map_or_else(|| file.to_string(), |line| format!("{file}:{line}"))
}

/// Makes each relative path under `data` start at `folder`.
fn anchor_paths(tree: &mut Value, folder: &Path) -> Result<(), Problem> {
    let corpora = tree.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten();
    let sources = corpora.filter_map(|(_, sources)| sources.as_array_mut()).flatten();
    for (key, value) in sources.filter_map(Value::as_object_mut).flatten() {
        match (key.as_str(), value) {
            ("path", path) => anchor(path, folder)?,
            ("files", Value::Object(files)) => {
                files.values_mut().try_for_each(|path| anchor(path, folder))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn anchor(value: &mut Value, folder: &Path) -> Result<(), Problem> {
    // Empty paths and URLs stay as they are, for the checks to name.
    if let Some(path) = decode::text(value).filter(|path| !path.is_empty() && !path.contains("://"))
    {
        let absolute = std::path::absolute(folder.join(path)).map_err(Problem::new)?;
        *value = serde_json::to_value(absolute).map_err(Problem::new)?;
    }
    Ok(())
}
