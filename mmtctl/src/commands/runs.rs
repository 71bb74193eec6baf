//! The runs that a command compares: job ids, output folders and files of translations.

mod output;

use std::path::Path;

use super::download;
use super::score::MetricArgs;
use super::score::test_set::{ReferenceArgs, TestSet, no_references};
use crate::Global;
use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::view::counted;
use output::{Output, Recipe};

#[derive(clap::Args)]
pub struct RunArgs {
    /// Job ids, output folders or files of translations. NAME=RUN names a row, and runs of one
    /// name are its seeds
    #[arg(value_name = "RUN", required = true, num_args = 1..=1000)]
    runs: Vec<String>,
    /// Which of the corpora that the jobs evaluated [default: the first]
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Of job ids: take the translations of this stage's own `evaluate`
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    #[command(flatten)]
    references: ReferenceArgs,
}

/// Systems that have translated one test set.
pub struct Field {
    pub systems: Vec<System>,
    pub test: TestSet,
    /// The test set's name.
    pub title: String,
    /// How the first job was scored.
    pub metrics: MetricArgs,
}

pub struct System {
    pub name: String,
    /// Never empty.
    pub runs: Vec<Run>,
}

pub struct Run {
    /// The id or path, as it was typed.
    pub origin: String,
    pub translations: Vec<String>,
    label: Option<String>,
    recipe: Option<Recipe>,
}

impl RunArgs {
    pub async fn load(&self, global: &Global) -> Result<Field> {
        let named: Vec<_> = self.runs.iter().map(|argument| labelled(argument)).collect();
        let (mut outputs, mut client) = (Vec::new(), None);
        for (_, origin) in &named {
            outputs.push(self.open(origin, &mut client, global).await?);
        }
        let first_file =
            named.iter().map(|(_, origin)| Path::new(origin)).find(|path| is_file(path));
        let first_output = outputs.iter().flatten().next();
        let metrics = first_output.map(|output| output.metrics).unwrap_or_default();
        let (title, mut test) = match (self.references.read(first_file)?, first_output) {
            (Some(test), _) => (test.references[0].name.clone(), test),
            (None, Some(output)) => (output.corpus.clone(), output.test_set()?),
            (None, None) => return Err(no_references()),
        };
        test.language =
            test.language.or(first_output.map(|output| output.languages.target.clone()));

        let mut runs = Vec::new();
        for ((label, origin), output) in named.into_iter().zip(outputs) {
            let (translations, recipe) = match output {
                Some(output) => {
                    output.require_test_set(&test)?;
                    (test.line_up(output.translations, origin)?, Some(output.recipe))
                }
                None => (self.references.translations(Path::new(origin), &test)?, None),
            };
            runs.push(Run {
                origin: origin.into(),
                translations,
                label: label.map(Into::into),
                recipe,
            });
        }
        Ok(Field { systems: group(runs), test, title, metrics })
    }

    /// A job's output, or nothing for a file of translations.
    async fn open(
        &self,
        origin: &str,
        client: &mut Option<Client>,
        global: &Global,
    ) -> Result<Option<Output>> {
        let (path, corpus) = (Path::new(origin), self.test.as_deref());
        if path.exists() && self.stage.is_some() {
            return Err(Failure::Input(format!(
                "--stage goes with job ids, and {origin} is a path"
            )));
        } else if is_file(path) {
            return Ok(None);
        } else if path.is_dir() {
            return Output::read(path, origin, corpus).map(Some);
        } else if !is_job_id(origin) {
            return Err(Failure::Input(format!("{origin} is not a file, a folder or a job's id")));
        }
        let client = match client {
            Some(client) => client,
            None => client.insert(global.target.connect().await?),
        };
        let folder = tempfile::tempdir().map_err(Failure::cannot("create a temporary folder"))?;
        download::save_results(client, origin, self.stage.clone(), folder.path()).await?;
        Output::read(folder.path(), origin, corpus).map(Some)
    }
}

/// A pipe counts too.
fn is_file(path: &Path) -> bool {
    path.exists() && !path.is_dir()
}

fn is_job_id(word: &str) -> bool {
    word.strip_prefix("job-").is_some_and(|number| number.parse::<u64>().is_ok())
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

/// Puts the seeds of a system together, and gives each system a name of its own.
fn group(runs: Vec<Run>) -> Vec<System> {
    let mut groups: Vec<Vec<Run>> = Vec::new();
    for run in runs {
        match groups.iter_mut().find(|group| group.iter().all(|other| run.is_rerun_of(other))) {
            Some(group) => group.push(run),
            None => groups.push(vec![run]),
        }
    }
    let names: Vec<_> = groups.iter().map(|runs| runs[0].name().to_owned()).collect();
    let systems = groups.into_iter().zip(&names).map(|(runs, name)| {
        let is_shared = names.iter().filter(|&other| other == name).count() > 1;
        let origin = &runs[0].origin;
        let name =
            if is_shared && name != origin { format!("{name} ({origin})") } else { name.clone() };
        System { name, runs }
    });
    systems.collect()
}

impl Run {
    fn name(&self) -> &str {
        let of_job = self.recipe.as_ref().map(|recipe| &recipe.name);
        self.label.as_ref().or(of_job).unwrap_or(&self.origin)
    }

    fn is_rerun_of(&self, other: &Self) -> bool {
        match (&self.recipe, &other.recipe) {
            _ if self.label.is_some() || other.label.is_some() => self.label == other.label,
            (Some(own), Some(its)) => own.differs_only_in_seeds(its),
            _ => false,
        }
    }
}

impl System {
    pub fn origins(&self) -> Vec<String> {
        self.runs.iter().map(|run| run.origin.clone()).collect()
    }
}

impl Field {
    /// "test, 1133 segments."
    pub fn description(&self) -> String {
        format!("{}, {}.", self.title, counted(self.test.lines().len(), "segment"))
    }
}
