//! Reads a job file, and those that it extends.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::LoadError;
use crate::Problem;
use crate::edit::{Decoder, Outline, tree, yaml};
use crate::problem::Under;

const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_FILES: usize = 16;

/// One job file.
pub(super) struct Layer {
    path: PathBuf,
    outline: Outline,
    pub tree: Value,
}

/// The file at `path`, then the one that it extends, and so on. `extends` takes the place of
/// the first file's own.
pub(super) fn read_layers(path: &Path, extends: Option<Value>) -> Result<Vec<Layer>, LoadError> {
    let text = read_text(path).map_err(|error| LoadError {
        place: path.display().to_string(),
        problem: Problem::new(format!("cannot read the job file: {error}")),
    })?;
    let mut layers = vec![Layer::parse(path.into(), &text)?];
    if let Some(extends) = extends {
        layers[0].tree["extends"] = extends;
    }
    loop {
        let layer = &layers[layers.len() - 1];
        let next = layer.extended(layers.len()).under("extends");
        match next.map_err(|problem| layer.blame(problem))? {
            Some((path, text)) => layers.push(Layer::parse(path, &text)?),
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
    fn parse(path: PathBuf, text: &str) -> Result<Self, LoadError> {
        let (line, problem) = match yaml::parse(text) {
            Ok((tree, outline)) if tree.is_object() => return Ok(Self { path, outline, tree }),
            Ok(_) => (None, Problem::new("a job file holds keys such as `name:` and `stages:`")),
            Err(fault) => (fault.line, Problem::new(fault.message)),
        };
        Err(LoadError { place: place(path.display(), line), problem })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().expect("a file lies in a folder")
    }

    /// Where it says that relative data paths start.
    pub fn data_dir(&self) -> Option<PathBuf> {
        Some(self.folder().join(tree::text(&self.tree["data_dir"])?))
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

    pub fn place(&self, key: &[String]) -> String {
        place(self.path.display(), self.outline.line(&tree::route(&self.tree, key)))
    }

    pub fn blame(&self, problem: Problem) -> LoadError {
        LoadError { place: self.place(&problem.key), problem }
    }
}

fn place(file: impl fmt::Display, line: Option<usize>) -> String {
    line.map_or_else(|| file.to_string(), |line| format!("{file}:{line}"))
}
