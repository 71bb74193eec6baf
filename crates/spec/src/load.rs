//! From job files and `--set` to a checked plan.

mod anchor;
mod layer;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use self::anchor::{anchor, anchor_paths};
use self::layer::{Layer, read_layers};
use crate::check::MAX_OTHER_JOBS;
use crate::edit::{Setting, decode, deletions, merge, tree};
use crate::{Job, Plan, Problem};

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

/// Reads a job file and those that it builds on, applies `overrides`, and checks the result.
pub fn load(path: &Path, overrides: &Overrides) -> Result<Plan, LoadError> {
    let (mut job, origin) = read(path, overrides)?;

    // `--set` is for this job alone, so that the others' tasks keep the keys they have by themselves.
    let for_others = Overrides { data_dir: overrides.data_dir.clone(), set: Vec::new() };
    let mut other_origins = IndexMap::new();
    while let Some(file) = unread_job_file(&job).filter(|_| job.other_jobs.len() <= MAX_OTHER_JOBS)
    {
        let (mut other, other_origin) = read(&file, &for_others)?;
        job.data_dir = job.data_dir.or(other.data_dir.take());
        job.other_jobs.extend(std::mem::take(&mut other.other_jobs));
        other_origins.insert(file.display().to_string(), other_origin);
        job.other_jobs.insert(file, other);
    }

    Plan::new(job).map_err(|problem| match &problem.key[..] {
        [top, file, key @ ..] if top == "other_jobs" && other_origins.contains_key(file) => {
            other_origins[file].blame(Problem { key: key.into(), message: problem.message })
        }
        _ => origin.blame(problem),
    })
}

fn unread_job_file(job: &Job) -> Option<PathBuf> {
    let mut files = std::iter::once(job).chain(job.other_jobs.values()).flat_map(Job::job_files);
    files.find(|&file| !job.other_jobs.contains_key(file)).cloned()
}

/// A job that is not yet checked.
fn read(path: &Path, overrides: &Overrides) -> Result<(Job, Origin), LoadError> {
    let (here, data_dir) = (Path::new(""), overrides.data_dir.as_deref());
    let (mut settings, mut extends) = (Vec::new(), None);
    for text in &overrides.set {
        let place = format!("--set {text}");
        let setting = Setting::parse(text).map_err(at(&place))?;
        if text.starts_with("data_dir=") {
            return Err(at(&place)(Problem::new("give --data-dir for this")));
        }
        match setting.extends() {
            Some(file) => _ = anchor(extends.insert(file.clone()), here).map_err(at(&place))?,
            None => settings.push((place, setting)),
        }
    }
    let origin = Origin { layers: read_layers(path, extends)?, settings };

    let (mut tree, mut data_starts) = (Value::Object(Map::new()), Vec::new());
    for (depth, layer) in origin.layers.iter().enumerate().rev() {
        let (mut patch, blame) = (layer.tree.clone(), |problem| layer.blame(problem));
        let own_dir = origin.layers[..=depth].iter().find_map(Layer::data_dir);
        deletions::check(&tree, &[], &patch).map_err(blame)?;
        let start = anchor_paths(&mut patch, layer.folder(), data_dir.or(own_dir.as_deref()));
        data_starts.extend(start.map_err(blame)?);
        merge(&mut tree, patch).map_err(blame)?;
    }
    for (place, setting) in &origin.settings {
        setting.apply(&mut tree).map_err(at(place))?;
        data_starts.extend(anchor_paths(&mut tree, here, data_dir).map_err(at(place))?);
    }
    let job = decode(&tree).map_err(|problem| origin.blame(problem))?;
    Ok((Job { data_dir: data_starts.into_iter().next(), ..job }, origin))
}

fn at(place: &str) -> impl Fn(Problem) -> LoadError {
    move |problem| LoadError { place: place.into(), problem }
}

/// The files and settings that a job was put together from.
struct Origin {
    layers: Vec<Layer>,
    /// Each with its place.
    settings: Vec<(String, Setting)>,
}

impl Origin {
    /// The culprit is whichever spells out most of the key, and among equals the last applied.
    fn blame(&self, problem: Problem) -> LoadError {
        let key = &problem.key;
        let by_file = (self.layers.iter().rev())
            .map(|layer| (tree::route(&layer.tree, key).len(), layer.place(key)));
        let by_setting = (self.settings.iter())
            .filter_map(|(place, setting)| Some((setting.reach(key)?, place.clone())));
        let culprit = by_file.chain(by_setting).max_by_key(|(reach, _)| *reach);
        LoadError { place: culprit.expect("there is at least one file").1, problem }
    }
}
