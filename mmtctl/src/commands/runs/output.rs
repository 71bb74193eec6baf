//! What a job's output folder says about one corpus that it evaluated.

use std::fs;
use std::path::{Path, PathBuf};

use mmt_corpus::Dialogue;
use mmt_spec::{Format, Languages, files};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::commands::input;
use crate::commands::score::MetricArgs;
use crate::commands::score::test_set::TestSet;
use crate::failure::{Failure, Result};

/// Keys of a job that leave its result as it is.
const INCIDENTAL: [&str; 4] = ["name", "resources", "checkpoint", "graphs"];

pub struct Output {
    origin: String,
    pub corpus: String,
    pub languages: Languages,
    pub metrics: MetricArgs,
    pub translations: Vec<String>,
    /// A blind test set has none.
    references: Option<Vec<Dialogue>>,
    pub recipe: Recipe,
}

/// A job, with its seeds set apart.
pub struct Recipe {
    pub name: String,
    seeds: Vec<Value>,
    settings: Value,
}

/// The part of `job.yaml` that bears on scoring.
#[derive(Deserialize)]
struct Job {
    name: String,
    languages: Languages,
    evaluate: Option<Evaluate>,
    #[serde(default)]
    stages: Vec<Stage>,
}

#[derive(Deserialize)]
struct Stage {
    evaluate: Option<Evaluate>,
}

#[derive(Deserialize)]
struct Evaluate {
    data: Vec<String>,
    #[serde(flatten)]
    metrics: MetricArgs,
}

impl Output {
    /// Without `corpus`, the first that the job evaluated. Errors call the folder `origin`.
    pub fn read(folder: &Path, origin: &str, corpus: Option<&str>) -> Result<Self> {
        let job: Job = read_job(folder, origin)?;
        let of_stages = job.stages.iter().rev().filter_map(|stage| stage.evaluate.as_ref());
        let evaluated: Vec<_> = (job.evaluate.iter().chain(of_stages))
            .flat_map(|evaluate| evaluate.data.iter().map(|name| (name.as_str(), evaluate.metrics)))
            .filter(|(name, _)| folder.join(files::translations(name)).exists())
            .collect();
        let found = evaluated.iter().find(|(name, _)| corpus.is_none_or(|wanted| wanted == *name));
        let Some(&(corpus, metrics)) = found else {
            let names: Vec<_> = evaluated.iter().map(|(name, _)| *name).collect();
            return Err(Failure::Input(match corpus.filter(|_| !names.is_empty()) {
                Some(wanted) => {
                    format!("{origin} has not translated {wanted}, only {}", names.join(", "))
                }
                None => {
                    format!("{origin} has no translations; its job must succeed and `evaluate`")
                }
            }));
        };

        let references = Some(folder.join(files::references(corpus))).filter(|path| path.exists());
        let read = |path: PathBuf| input::dialogues(&path, Format::Jsonl, &job.languages);
        let has_references = |dialogues: &Vec<Dialogue>| {
            let mut turns = dialogues.iter().flat_map(|chat| chat.spoken_in(&job.languages.source));
            turns.all(|(_, reference)| reference.is_some())
        };
        Ok(Self {
            origin: origin.into(),
            corpus: corpus.into(),
            metrics,
            translations: input::lines(&folder.join(files::translations(corpus)))?,
            references: references.map(read).transpose()?.filter(has_references),
            recipe: Recipe::new(job.name.clone(), read_job(folder, origin)?),
            languages: job.languages.clone(),
        })
    }

    pub fn test_set(&self) -> Result<TestSet> {
        let Self { origin, corpus, .. } = self;
        let dialogues = self.references.clone().ok_or_else(|| {
            Failure::Input(format!("{origin} has no references for {corpus}; give them with --ref"))
        })?;
        TestSet::of_dialogues(&format!("{corpus} of {origin}"), dialogues, &self.languages)
    }

    /// Refuses a job that was evaluated on anything else.
    pub fn require_test_set(&self, test: &TestSet) -> Result {
        if self.references.is_none() {
            return Ok(());
        }
        let own = self.test_set()?;
        let same = |line: &String, other: &String| line.trim() == other.trim();
        let first_difference = |lines: &[String]| {
            let shared = own.lines().iter().zip(lines).take_while(|(a, b)| same(a, b)).count();
            (shared < own.lines().len().max(lines.len())).then_some(shared)
        };
        let differences = test.references.iter().map(|set| first_difference(&set.lines));
        let Some(differences) = differences.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let show = |test: &TestSet| {
            let (name, lines) = (&test.references[0].name, test.lines());
            let text =
                lines.get(differences[0]).map_or("nothing".into(), |line| format!("{line:?}"));
            format!("{name} ({} in all) has {text}", lines.len())
        };
        Err(Failure::Input(format!(
            "the test sets differ: as reference {}, {}, and {}",
            differences[0] + 1,
            show(test),
            show(&own)
        )))
    }
}

fn read_job<T: DeserializeOwned>(folder: &Path, origin: &str) -> Result<T> {
    let text = fs::read_to_string(folder.join(files::JOB)).map_err(|cause| {
        Failure::Input(format!("{origin} is not a job's output folder: {}: {cause}", files::JOB))
    })?;
    serde_yaml::from_str(&text)
        .map_err(|cause| Failure::Input(format!("{origin}: {}: {cause}", files::JOB)))
}

impl Recipe {
    fn new(name: String, mut settings: Value) -> Self {
        let take = |from: &mut Value, key| from.as_object_mut().and_then(|map| map.remove(key));
        for key in INCIDENTAL {
            take(&mut settings, key);
        }
        let of_job = take(&mut settings, "seed").unwrap_or_default();
        let stages = settings.get_mut("stages").and_then(Value::as_array_mut).into_iter().flatten();
        let mut seeds: Vec<_> =
            stages.map(|stage| take(stage, "seed").unwrap_or(of_job.clone())).collect();
        seeds.push(of_job);
        Self { name, seeds, settings }
    }

    /// A run is no rerun of itself, which would only shrink the spread.
    pub fn differs_only_in_seeds(&self, other: &Self) -> bool {
        self.settings == other.settings && self.seeds != other.seeds
    }
}
