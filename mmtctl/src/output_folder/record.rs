//! The hidden file in which an output folder says which job it holds, and which files are that
//! job's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use mmt_spec::{Plan, Report, files};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::failure::{Failure, Result};
use crate::model_card;

pub const FILE: &str = ".mmt-output.json";
const FORMAT_VERSION: u32 = 1;

/// The SHA-256 of each file, by its name in the folder.
pub type Checksums = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub job: Identity,
    /// The files as they were downloaded.
    pub files: Checksums,
}

/// What tells one job from another. An id does not: a job gets a new one each time that it is
/// submitted, and every state folder has a `job-1`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    pub name: String,
    /// Checksums of the job's settings. A sweep has two: as submitted, and with its winners.
    pub settings: BTreeSet<String>,
    /// The dialogues, turns and tokens of each corpus that is prepared.
    data: BTreeMap<String, [u64; 3]>,
    /// The checksum of the weights after each stage that has finished.
    weights: BTreeMap<String, String>,
}

impl Identity {
    /// What is known of a job before it runs.
    pub fn of_plan(plan: &Plan) -> Self {
        let job = if plan.job().sweep.is_empty() { plan.result() } else { plan.job() };
        let settings = [hex::encode(Sha256::digest(job.to_yaml()))].into();
        Self { name: job.name.clone(), settings, ..Self::default() }
    }

    /// This, with all that the job's report has come to know.
    pub fn with_report(&self, report: &Report) -> Self {
        let data = (report.data.iter())
            .map(|(name, corpus)| (name.clone(), [corpus.dialogues, corpus.turns, corpus.tokens]));
        let weights = (report.stages.iter())
            .filter_map(|stage| Some((stage.name.clone(), stage.weights_sha256.clone()?)));
        Self {
            id: report.job.clone(),
            name: report.name.clone(),
            settings: self.settings.clone(),
            data: data.collect(),
            weights: weights.collect(),
        }
    }

    /// What shows `other` to be another job, as far as both are known.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        // Another version of mmt may write the settings of one job differently.
        let is_one_run = (&self.id, &self.name) == (&other.id, &other.name)
            && self.weights.keys().any(|stage| other.weights.contains_key(stage));
        if self.settings.is_disjoint(&other.settings) && !is_one_run {
            Some("settings")
        } else if disagree(&self.data, &other.data) {
            Some("data")
        } else {
            disagree(&self.weights, &other.weights).then_some("weights")
        }
    }
}

fn disagree<T: PartialEq>(one: &BTreeMap<String, T>, other: &BTreeMap<String, T>) -> bool {
    one.iter().any(|(key, own)| other.get(key).is_some_and(|its| its != own))
}

impl Record {
    /// Gives nothing if the folder holds no job.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        match fs::read(&path) {
            Ok(json) => mmt_versioned::read(&json, FORMAT_VERSION).map(Some).map_err(|cause| {
                Failure::Input(format!("{}: {cause}; remove it to go on", path.display()))
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => Self::from_report(folder),
            Err(error) => Err(Failure::cannot(format!("read {}", path.display()))(error)),
        }
    }

    /// A folder from mmt 0.1 has no record, and a copy may lack the hidden file. The report then
    /// names the job's files.
    fn from_report(folder: &Path) -> Result<Option<Self>> {
        let Ok(report) = read_report(&folder.join(files::REPORT)) else { return Ok(None) };
        let stages = report.stages.iter().map(|stage| stage.name.as_str());
        let mut found = Checksums::new();
        for name in file_names(stages, mmt_evaluation::translated_corpora(&report)) {
            found.extend(checksum(&folder.join(&name))?.map(|sum| (name, sum)));
        }
        // The user's own job file, or another job's model, may lie beside the report.
        if !fs::read_to_string(folder.join(files::JOB)).is_ok_and(|text| is_generated(&text)) {
            found.remove(files::JOB);
        }
        let card = folder.join(model_card::name());
        if fs::read_to_string(&card).is_ok_and(|text| text.contains(model_card::SIGNATURE)) {
            found.extend(checksum(&card)?.map(|sum| (model_card::name(), sum)));
        }
        if !has_weights_of(&report, &found) {
            found.remove(&weights_name());
        }
        let settings = found.get(files::JOB).cloned().into_iter().collect();
        let job = Identity { settings, ..Identity::default() }.with_report(&report);
        Ok(Some(Self { job, files: found }))
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(&mmt_versioned::stamp(FORMAT_VERSION, self))
            .expect("a record is plain data")
    }
}

/// Whether a job file is as a download writes it: with no comment, and with even those defaults
/// spelled out that people leave alone.
fn is_generated(yaml: &str) -> bool {
    let has = |key| yaml.lines().any(|line| line.starts_with(key));
    !yaml.contains('#') && ["seed:", "kernels:", "checkpoint:", "graphs:"].into_iter().all(has)
}

pub fn read_report(path: &Path) -> io::Result<Report> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

pub fn weights_name() -> String {
    format!("{}/{}", files::MODEL_DIR, files::MODEL_WEIGHTS)
}

/// Whether the weights among `found` are those that the report's last stage left. A job without
/// stages passes on the model that it was given, for which a report has no checksum.
pub fn has_weights_of(report: &Report, found: &Checksums) -> bool {
    let own = found.get(&weights_name());
    report.stages.last().is_none_or(|last| last.weights_sha256.as_ref() == own)
}

/// The names of the files of a job that has these stages and translates these corpora.
pub fn file_names<'a>(
    stages: impl IntoIterator<Item = &'a str>,
    corpora: impl IntoIterator<Item = &'a str>,
) -> BTreeSet<String> {
    let mut names = BTreeSet::from([files::JOB, files::REPORT, files::METRICS].map(String::from));
    let model = [files::MODEL_CONFIG, files::MODEL_WEIGHTS, files::TOKENIZER];
    names.extend(model.map(|name| format!("{}/{name}", files::MODEL_DIR)));
    names.extend(stages.into_iter().map(files::events));
    for corpus in corpora {
        names.extend([
            files::translations(corpus),
            files::references(corpus),
            files::turns(corpus),
        ]);
    }
    names
}

/// Gives nothing unless `path` is a plain file.
pub fn checksum(path: &Path) -> Result<Option<String>> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(None);
    }
    let mut hasher = Sha256::new();
    let read = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hasher));
    read.map_err(Failure::cannot(format!("read {}", path.display())))?;
    Ok(Some(hex::encode(hasher.finalize())))
}
