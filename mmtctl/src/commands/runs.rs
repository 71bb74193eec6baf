//! The runs that a command compares: job ids, output folders, models and files of translations.

mod model;

use std::path::{Path, PathBuf};

use mmt_evaluation::{JobOutput, MetricOptions, Run, Systems, TestSet, keep_shared_turns};
use mmt_proto::DownloadRequest;
use mmt_spec::{Languages, job_id};

use super::download;
use super::references::{ReferenceArgs, no_references};
use crate::Global;
use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::output_folder::OutputFolder;
use crate::view::counted;

#[derive(clap::Args)]
pub struct RunArgs {
    /// Job ids, output folders, models or files of translations. NAME=RUN names a row, and runs of
    /// one name are its seeds
    #[arg(value_name = "RUN", required = true, num_args = 1..=1000)]
    runs: Vec<String>,
    /// Which of the corpora that the jobs evaluated [default: the first]
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Take the translations of this stage's own `evaluate`; the runs must be job ids
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// What models are to translate, if --ref holds plain lines
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    #[command(flatten)]
    references: ReferenceArgs,
}

pub struct Runs {
    pub systems: Systems,
    /// The test set's name.
    pub title: String,
    /// How the first job was scored.
    pub metrics: MetricOptions,
    /// How many segments each job's own test set has.
    pub own_segments: Vec<usize>,
}

impl RunArgs {
    pub async fn load(&mut self, global: &Global) -> Result<Runs> {
        let named: Vec<_> = self.runs.iter().map(|argument| labelled(argument)).collect();
        let (mut outputs, mut client) = (Vec::new(), None);
        for (_, origin) in &named {
            outputs.push(self.open(origin, &mut client, global).await?);
        }
        let own_segments = outputs.iter().flatten().map(|it| it.translations.len()).collect();
        let first_model = named.iter().map(|(_, it)| Path::new(it)).find(|it| model::is_model(it));
        if !self.references.is_given() {
            keep_shared_turns(&mut Vec::from_iter(outputs.iter_mut().flatten()));
        } else if let (Some(model), None) = (first_model, self.references.target()) {
            self.references.languages = Some(model::languages(model)?);
        }
        let first_file =
            named.iter().map(|(_, origin)| Path::new(origin)).find(|path| is_file(path));
        let first_output = outputs.iter().flatten().next();
        let metrics = first_output.map(|output| output.metrics).unwrap_or_default();
        let search = first_output.map(|output| output.search).unwrap_or_default();
        let (title, mut test) = match (self.references.read(first_file)?, first_output) {
            (Some(test), _) => (test.name().to_owned(), test),
            (None, Some(output)) => (output.corpus.clone(), output.test_set()?),
            (None, None) => return Err(no_references()),
        };
        test.language =
            test.language.or(first_output.map(|output| output.languages.target.clone()));

        let lines =
            self.source.as_ref().map(|it| self.references.translations(it, &test)).transpose()?;
        let mut runs = Vec::new();
        for ((label, origin), output) in named.into_iter().zip(outputs) {
            runs.push(match output {
                Some(output) => Run::of_job(output, label, &test)?,
                None if model::is_model(origin.as_ref()) => {
                    let (model, languages) =
                        (origin.as_ref(), self.direction(origin.as_ref(), &test)?);
                    let translations =
                        model::translate(model, &test, lines.as_deref(), &languages, search)?;
                    Run::new(origin, label, translations, &test)?
                }
                None => {
                    let translations = self.references.translations(Path::new(origin), &test)?;
                    Run::new(origin, label, translations, &test)?
                }
            });
        }
        Ok(Runs { systems: Systems::new(runs, test), title, metrics, own_segments })
    }

    /// The test set's direction. Plain lines may leave its source to the model.
    fn direction(&self, model: &Path, test: &TestSet) -> Result<Languages> {
        let source = test.chats.as_ref().map(|chats| chats.source.clone());
        match (self.references.languages.clone(), source, test.language.clone()) {
            (_, Some(source), Some(target)) => Ok(Languages { source, target }),
            (Some(languages), ..) => Ok(languages),
            (None, _, target) => {
                let own = model::languages(model)?;
                let is_back = target.is_some_and(|target| own.find(&target) == Some(&own.source));
                Ok(if is_back { own.reversed() } else { own })
            }
        }
    }

    /// A job's output, or nothing for a model or a file of translations.
    async fn open(
        &self,
        origin: &str,
        client: &mut Option<Client>,
        global: &Global,
    ) -> Result<Option<JobOutput>> {
        let (path, corpus) = (Path::new(origin), self.test.as_deref());
        if path.exists() && self.stage.is_some() {
            return Err(Failure::Input(format!(
                "--stage goes with job ids, and {origin} is a path"
            )));
        } else if is_file(path) || model::is_model(path) {
            return Ok(None);
        } else if path.is_dir() {
            return Ok(Some(JobOutput::read(path, origin, corpus)?));
        } else if job_id(path).is_none() {
            return Err(Failure::Input(format!("{origin} is not a file, a folder or a job's id")));
        }
        let client = match client {
            Some(client) => client,
            None => client.insert(global.target.connect().await?),
        };
        let folder = tempfile::tempdir().map_err(Failure::cannot("create a temporary folder"))?;
        let stage = self.stage.clone().unwrap_or_default();
        let request = DownloadRequest { job: origin.into(), stage, no_model: true };
        download::save(client, request, || OutputFolder::open(folder.path(), false)).await?;
        Ok(Some(JobOutput::read(folder.path(), origin, corpus)?))
    }
}

/// A pipe counts too.
fn is_file(path: &Path) -> bool {
    path.exists() && !path.is_dir()
}

/// Splits `NAME=PATH`, unless all of it is a path.
pub fn labelled(argument: &str) -> (Option<&str>, &str) {
    let mut splits =
        argument.match_indices('=').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
    let split = splits.find(|(_, path)| Path::new(path).exists()).or(argument.rsplit_once('='));
    match split.filter(|_| !Path::new(argument).exists()) {
        Some((label, path)) => (Some(label), path),
        None => (None, argument),
    }
}

impl Runs {
    /// A sentence such as "test, 1133 segments."
    pub fn description(&self) -> String {
        let segments = self.systems.test.lines().len();
        let all = format!("{}, {}", self.title, counted(segments, "segment"));
        if self.own_segments.iter().all(|&own| own == segments) {
            return format!("{all}.");
        }
        let own = Vec::from_iter(self.own_segments.iter().map(usize::to_string)).join(", ");
        format!("{all} that the jobs' test sets share. By themselves they have {own}.")
    }
}
