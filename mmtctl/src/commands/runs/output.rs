//! What a job's output folder says about one corpus that it evaluated.

use std::fs;
use std::path::Path;

use mmt_dialogue::Dialogue;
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
    dialogues: Vec<Dialogue>,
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

        let references = folder.join(files::references(corpus));
        Ok(Self {
            origin: origin.into(),
            corpus: corpus.into(),
            metrics,
            translations: input::lines(&folder.join(files::translations(corpus)))?,
            dialogues: input::dialogues(&references, Format::Jsonl, &job.languages)?,
            recipe: Recipe::new(job.name.clone(), read_job(folder, origin)?),
            languages: job.languages.clone(),
        })
    }

    fn is_blind(&self) -> bool {
        let mut turns =
            self.dialogues.iter().flat_map(|chat| chat.spoken_in(&self.languages.source));
        turns.any(|(_, reference)| reference.is_none())
    }

    fn name(&self) -> String {
        format!("{} of {}", self.corpus, self.origin)
    }

    pub fn test_set(&self) -> Result<TestSet> {
        if self.is_blind() {
            return Err(Failure::Input(format!("{} has no references; give --ref", self.name())));
        }
        TestSet::of_dialogues(&self.name(), self.dialogues.clone(), &self.languages)
    }

    /// Refuses a job that was evaluated on anything else. A blind test set is known by its sources.
    pub fn require_test_set(&self, test: &TestSet) -> Result {
        let (what, own, wanted): (_, _, Vec<_>) = match (self.is_blind(), &test.chats) {
            (false, _) => {
                let sets = test.references.iter().map(|set| set.lines.clone());
                ("reference", self.test_set()?.lines().to_vec(), sets.collect())
            }
            (true, Some(chats)) => {
                let own = sources(&self.dialogues, &self.languages.source);
                ("source", own, vec![sources(&chats.dialogues, &chats.source)])
            }
            (true, None) => return Ok(()),
        };
        let differences = wanted.iter().map(|lines| first_difference(&own, lines));
        let Some(differences) = differences.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let show = |name: &str, lines: &[String]| {
            let text =
                lines.get(differences[0]).map_or("nothing".into(), |line| format!("{line:?}"));
            format!("{name} ({} in all) has {text}", lines.len())
        };
        Err(Failure::Input(format!(
            "the test sets differ: as {what} {}, {}, and {}",
            differences[0] + 1,
            show(&test.references[0].name, &wanted[0]),
            show(&self.name(), &own)
        )))
    }
}

fn sources(dialogues: &[Dialogue], language: &str) -> Vec<String> {
    let turns = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in(language));
    turns.map(|(text, _)| text.to_owned()).collect()
}

fn first_difference(one: &[String], other: &[String]) -> Option<usize> {
    let shared = one.iter().zip(other).take_while(|(a, b)| a.trim() == b.trim()).count();
    (shared < one.len().max(other.len())).then_some(shared)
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
