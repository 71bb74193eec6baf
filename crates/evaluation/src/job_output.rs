//! What a job's output folder says about one corpus that it evaluated.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use mmt_dialogue::{Lines, Reader};
use mmt_spec::{Format, Languages, Report, Source, files};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::options::MetricOptions;
use crate::test_set::{Chats, DialogueFile, TestSet};

/// The keys of a job that leave its result as it is.
const INCIDENTAL: [&str; 5] = ["name", "resources", "checkpoint", "graphs", "trace"];

pub struct JobOutput {
    pub(crate) origin: String,
    pub corpus: String,
    pub languages: Languages,
    /// How the job scored the corpus.
    pub metrics: MetricOptions,
    pub search: Search,
    pub translations: Vec<String>,
    pub(crate) chats: Chats,
    pub(crate) settings: JobSettings,
}

/// How an evaluation searches for its translations.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Search {
    pub beam: usize,
    pub length_penalty: f32,
    pub protect: bool,
}

impl Default for Search {
    fn default() -> Self {
        use mmt_spec::Evaluate;
        let (beam, length_penalty) = (Evaluate::default_beam(), Evaluate::default_length_penalty());
        Self { beam, length_penalty, protect: true }
    }
}

/// A job's settings, with its seeds set apart.
pub(crate) struct JobSettings {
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
    metrics: MetricOptions,
    #[serde(flatten)]
    search: Search,
}

impl Evaluate {
    /// Its corpora and then their reversed forms, each with how it is scored and translated.
    fn corpora(&self, languages: &Languages) -> Vec<(String, (MetricOptions, Search))> {
        let own = self.data.iter().map(|name| (name.clone(), (self.metrics, self.search)));
        let metrics = MetricOptions { bleu_tokenizer: None, ..self.metrics };
        let reversed = |name: &String| (languages.reversed_name(name), (metrics, self.search));
        own.chain(self.data.iter().map(reversed)).collect()
    }
}

impl JobOutput {
    /// Reads `corpus`, or else the first that the job evaluated. Errors call the folder `origin`.
    pub fn read(folder: &Path, origin: &str, corpus: Option<&str>) -> Result<Self> {
        let job: Job = read_job(folder, origin)?;
        let report: Report =
            read_file(folder, origin, files::REPORT, |text| serde_json::from_str(text))?;
        let of_stages = job.stages.iter().rev().filter_map(|stage| stage.evaluate.as_ref());
        let evaluated: Vec<_> = (job.evaluate.iter().chain(of_stages))
            .flat_map(|evaluate| evaluate.corpora(&job.languages))
            // mmt 0.1 could leave an earlier job's translations beside a job that has none.
            .filter(|(name, _)| translated_corpora(&report).any(|own| own == name))
            .filter(|(name, _)| folder.join(files::translations(name)).exists())
            .collect();
        let found = evaluated.iter().find(|(name, _)| corpus.is_none_or(|wanted| wanted == name));
        let Some((corpus, (metrics, search))) = found else {
            let names: Vec<_> = evaluated.iter().map(|(name, _)| name.as_str()).collect();
            return Err(Error::Invalid(match corpus.filter(|_| !names.is_empty()) {
                Some(wanted) => {
                    format!("{origin} has not translated {wanted}, only {}", names.join(", "))
                }
                None => {
                    format!("{origin} has no translations; its job must succeed and `evaluate`")
                }
            }));
        };

        let mut source = Source::new(Format::Jsonl);
        source.path = Some(folder.join(files::references(corpus)));
        let (mut reader, mut dialogues) = (Reader::new(&source, None), Vec::new());
        reader.keep_incomplete = true;
        reader.scan(|dialogue| {
            dialogues.push(dialogue);
            Ok(())
        })?;
        let translations = Lines::open(&folder.join(files::translations(corpus)), "utf-8")?;
        let languages = job.languages.of_corpus(corpus);
        let Languages { source, target } = languages.clone();
        Ok(Self {
            origin: origin.into(),
            corpus: corpus.into(),
            metrics: *metrics,
            search: *search,
            translations: translations.collect::<mmt_dialogue::Result<_>>()?,
            chats: Chats::new(dialogues, source, Some(target)),
            settings: JobSettings::new(job.name.clone(), read_job(folder, origin)?),
            languages,
        })
    }

    fn is_blind(&self) -> bool {
        self.chats.segments().any(|(_, reference)| reference.is_none())
    }

    fn name(&self) -> String {
        format!("{} of {}", self.corpus, self.origin)
    }

    /// The corpus with its references, which a blind test set lacks.
    pub fn test_set(&self) -> Result<TestSet> {
        if self.is_blind() {
            return Err(Error::NoReferences(self.name()));
        }
        let corpus = DialogueFile { name: self.name(), dialogues: self.chats.dialogues.clone() };
        TestSet::from_corpus(corpus, &self.languages)
    }

    /// Refuses a job that was evaluated on anything else. A blind test set is known by its sources.
    pub(crate) fn require_test_set(&self, test: &TestSet) -> Result {
        let (what, own, wanted): (_, _, Vec<Vec<_>>) = match (self.is_blind(), &test.chats) {
            (false, _) => {
                let sets = test.sets().into_iter().map(|set| set.into_iter().cloned().collect());
                ("reference", self.test_set()?.lines().to_vec(), sets.collect())
            }
            (true, Some(chats)) => ("source", sources(&self.chats), vec![sources(chats)]),
            (true, None) => return Ok(()),
        };
        let differences = wanted.iter().map(|lines| first_difference(&own, lines));
        let Some(differences) = differences.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let show = |name: &str, lines: &[String]| {
            let text =
                lines.get(differences[0]).map_or("nothing".into(), |line| format!("{line:?}"));
            format!("{name} ({} in all) has {text}", lines.len())
        };
        Err(Error::Invalid(format!(
            "the test sets differ: as {what} {}, {}, and {}",
            differences[0] + 1,
            show(test.name(), &wanted[0]),
            show(&self.name(), &own)
        )))
    }
}

/// The corpora that a report has results for, after the job or after any of its stages.
pub fn translated_corpora(report: &Report) -> impl Iterator<Item = &str> {
    let of_stages = report.stages.iter().map(|stage| (&stage.scores, &stage.unscored));
    let all = of_stages.chain([(&report.scores, &report.unscored)]);
    all.flat_map(|(scored, unscored)| scored.keys().chain(unscored.keys())).map(String::as_str)
}

fn sources(chats: &Chats) -> Vec<String> {
    chats.segments().map(|(text, _)| text.to_owned()).collect()
}

fn first_difference(one: &[String], other: &[String]) -> Option<usize> {
    let shared = one.iter().zip(other).take_while(|(a, b)| a.trim() == b.trim()).count();
    (shared < one.len().max(other.len())).then_some(shared)
}

fn read_job<T: DeserializeOwned>(folder: &Path, origin: &str) -> Result<T> {
    read_file(folder, origin, files::JOB, |text| serde_yaml::from_str(text))
}

fn read_file<T, E: Display>(
    folder: &Path,
    origin: &str,
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T> {
    let text = fs::read_to_string(folder.join(name)).map_err(|cause| {
        Error::Invalid(format!("{origin} is not a job's output folder: {name}: {cause}"))
    })?;
    parse(&text).map_err(|cause| Error::Invalid(format!("{origin}: {name}: {cause}")))
}

impl JobSettings {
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
