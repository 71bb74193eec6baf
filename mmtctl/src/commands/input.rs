//! The options by which a command is given a corpus.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mmt_corpus::Dialogue;
use mmt_spec::{Format, Languages, Overrides, Source};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::failure::{Failure, Result};

/// What errors call standard input.
const STDIN: &str = "stdin";

#[derive(clap::Args)]
pub struct CorpusArgs {
    /// The format of a file of dialogues [default: plain lines]
    #[arg(long, value_parser = one_of::<Format>(&["jsonl", "bcontrast", "dailydialog", "tsv"]))]
    pub format: Option<Format>,
    /// Read a corpus of this job file, with all of its options
    #[arg(long, value_name = "JOB.yaml", requires = "data", conflicts_with = "format")]
    job: Option<PathBuf>,
    /// That corpus's name under `data`
    #[arg(long, value_name = "NAME", requires = "job")]
    data: Option<String>,
    /// Where that job's relative data paths start
    #[arg(long, value_name = "DIR", requires = "job")]
    data_dir: Option<PathBuf>,
}

/// Parses a word as a job file would.
pub fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words)
        .try_map(|word| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(word)))
}

impl CorpusArgs {
    /// The corpus that `--job` and `--data` name, if they are given, and the job's languages.
    pub fn of_job(&self) -> Result<Option<(Vec<Dialogue>, Languages)>> {
        let Some((path, name)) = self.job.as_ref().zip(self.data.as_ref()) else { return Ok(None) };
        let overrides = Overrides { data_dir: self.data_dir.clone(), set: Vec::new() };
        let plan = mmt_spec::load(path, &overrides).map_err(Failure::input)?;
        let job = plan.job();
        let sources = job.data.get(name).ok_or_else(|| {
            let names = job.data.keys().cloned().collect::<Vec<_>>().join(", ");
            Failure::Input(format!("{} has no corpus `{name}`, only {names}", path.display()))
        })?;
        let mut dialogues = Vec::new();
        for source in sources {
            dialogues.extend(mmt_corpus::read(source)?);
        }
        Ok(Some((dialogues, job.languages.clone())))
    }
}

/// The path `-` is standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn lines(path: &Path) -> Result<Vec<String>> {
    if is_stdin(path) {
        return Ok(mmt_corpus::read_lines_from(STDIN, std::io::stdin().lock())?);
    }
    Ok(mmt_corpus::read_lines(path)?)
}

/// A format that names no languages is taken to be in `languages`, source first.
pub fn dialogues(path: &Path, format: Format, languages: &Languages) -> Result<Vec<Dialogue>> {
    let mut source = Source { path: Some(path.into()), ..Source::new(format) };
    match format {
        Format::Tsv => source.columns = vec![languages.source.clone(), languages.target.clone()],
        Format::Dailydialog => source.language = Some(languages.source.clone()),
        _ => {}
    }
    if is_stdin(path) {
        return Ok(mmt_corpus::read_stream(STDIN, std::io::stdin().lock(), &source)?);
    }
    Ok(mmt_corpus::read(&source)?)
}
