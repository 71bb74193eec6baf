//! The options by which a command is given a corpus.

use std::io::stdin;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mmt_dialogue::{Dialogue, Lines, Overlaps, Reader};
use mmt_spec::{Columns, Format, Languages, Overrides, Source};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde_json::{Map, Value};

use crate::failure::{Failure, Result};

/// What errors call standard input.
const STDIN: &str = "stdin";

pub const FORMATS: &[&str] = &[
    "jsonl",
    "parallel",
    "csv",
    "tsv",
    "bcontrast",
    "bmeld",
    "dailydialog",
    "taskmaster",
    "msctd",
    "wmt-chat",
];

#[derive(Default, clap::Args)]
pub struct CorpusArgs {
    /// The format of the file
    #[arg(long, value_parser = one_of::<Format>(FORMATS))]
    pub format: Option<Format>,
    /// For csv and tsv: languages as in en,de or _,_,en,de, or headers as in dialogue=Chat,text=Message
    #[arg(long, value_name = "LIST", value_parser = columns, requires = "format")]
    columns: Option<Columns>,
    /// For parallel and msctd: the two sides, as in en=train.en,de=train.de
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pair, requires = "format")]
    files: Vec<(String, String)>,
    /// Rename languages that the file names in its own way, as in 1033=en,1031=de
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pair, requires = "format")]
    language_map: Vec<(String, String)>,
    /// Keep this range of the dialogues, as in 0.9,1
    #[arg(long, value_name = "FROM,TO", value_parser = slice, requires = "format")]
    slice: Option<[f64; 2]>,
    /// The file's encoding, such as latin1 or gb18030 [default: utf-8, or gb18030 for bmeld]
    #[arg(long, value_name = "NAME", conflicts_with = "job")]
    encoding: Option<String>,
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

type Parsed<T> = std::result::Result<T, String>;

pub fn pair(text: &str) -> Parsed<(String, String)> {
    let (key, value) = text.split_once('=').ok_or_else(|| format!("{text:?} has no `=`"))?;
    Ok((key.trim().into(), value.trim().into()))
}

pub fn columns(text: &str) -> Parsed<Columns> {
    if !text.contains('=') {
        return Ok(Columns::Languages(text.split(',').map(|name| name.trim().into()).collect()));
    }
    let headers = text.split(',').map(|each| pair(each).map(|(key, name)| (key, name.into())));
    let headers = Value::Object(headers.collect::<Parsed<Map<_, _>>>()?);
    serde_json::from_value(headers).map_err(|cause| cause.to_string())
}

fn slice(text: &str) -> Parsed<[f64; 2]> {
    serde_json::from_str(&format!("[{text}]")).map_err(|_| "not two numbers, as in 0.9,1".into())
}

impl CorpusArgs {
    /// The corpus that `--job` and `--data` name, if they are given.
    pub fn job_input(&self) -> Result<Option<Input>> {
        let Some((path, name)) = self.job.as_ref().zip(self.data.as_ref()) else { return Ok(None) };
        let overrides = Overrides { data_dir: self.data_dir.clone(), set: Vec::new() };
        let plan = mmt_spec::load(path, &overrides).map_err(Failure::input)?;
        let job = plan.job();
        let sources = job.data.get(name).ok_or_else(|| {
            let names = job.data.keys().cloned().collect::<Vec<_>>().join(", ");
            Failure::Input(format!("{} has no corpus `{name}`, only {names}", path.display()))
        })?;
        if sources.iter().any(|source| source.format.is_derived()) {
            return Err(Failure::Input(format!("`{name}` is derived, so only a run can make it")));
        }
        Ok(Some(Input { sources: sources.clone(), languages: Some(job.languages.clone()) }))
    }

    /// The corpus that `--job` and `--data` name, if they are given, and the job's languages.
    pub fn of_job(&self) -> Result<Option<(Vec<Dialogue>, Languages)>> {
        let Some(input) = self.job_input()? else { return Ok(None) };
        Ok(Some(input.read()?).zip(input.languages))
    }

    /// What the options say of the file at `path`. It is not yet checked.
    pub fn source(&self, path: Option<&Path>, format: Format) -> Source {
        Source {
            path: path.map(Path::to_owned),
            files: self.files.iter().map(|(name, path)| (name.clone(), path.into())).collect(),
            columns: self.columns.clone(),
            language_map: self.language_map.iter().cloned().collect(),
            slice: self.slice,
            encoding: self.encoding.clone(),
            ..Source::new(format)
        }
    }

    /// As [`CorpusArgs::source`], and then [`in_languages`].
    pub fn source_in(&self, path: &Path, format: Format, languages: &Languages) -> Source {
        let path = Some(path).filter(|path| format != Format::Parallel || !is_stdin(path));
        in_languages(self.source(path, format), languages)
    }

    /// All dialogues of one file. See [`CorpusArgs::source_in`] for `languages`.
    pub fn dialogues(
        &self,
        path: &Path,
        format: Format,
        languages: &Languages,
    ) -> Result<Vec<Dialogue>> {
        Input::new(self.source_in(path, format, languages), None)?.read()
    }

    /// The lines of a file, in `--encoding`.
    pub fn lines(&self, path: &Path) -> Result<Lines<'static>> {
        open(path, self.encoding.as_deref().unwrap_or("utf-8"))
    }
}

/// Takes a source that names no languages to be in `languages`, source first.
pub fn in_languages(mut source: Source, languages: &Languages) -> Source {
    let Languages { source: from, target: to } = languages.clone();
    match (source.format, &source.columns) {
        (Format::Csv | Format::Tsv, None) => {
            source.columns = Some(Columns::Languages(vec![from, to]));
        }
        (_, Some(Columns::Named(headers))) if headers.language.is_none() => {
            source.language = Some(from);
        }
        (Format::Dailydialog, _) => source.language = Some(from),
        (Format::Msctd, _) if source.files.len() > 1 => source.language = Some(from),
        _ => {}
    }
    source
}

/// A corpus, as it is in its files: nothing is cleaned or dropped.
pub struct Input {
    pub sources: Vec<Source>,
    /// If given, turns' languages are spelt as here, and any other language is an error.
    pub languages: Option<Languages>,
}

impl Input {
    pub fn new(source: Source, languages: Option<Languages>) -> Result<Self> {
        source.check_options().map_err(Failure::input)?;
        Ok(Self { sources: vec![source], languages })
    }

    pub fn scan(&self, visit: impl FnMut(Dialogue) -> Result) -> Result {
        self.run(false, visit)
    }

    /// As [`Input::scan`], but turns keep the codes that their files have for the languages.
    pub fn scan_as_written(&self, visit: impl FnMut(Dialogue) -> Result) -> Result {
        self.run(true, visit)
    }

    fn run(&self, keep_spelling: bool, mut visit: impl FnMut(Dialogue) -> Result) -> Result {
        let languages = self.languages.as_ref();
        let reads_stdin = |source: &Source| source.path.as_deref().is_some_and(is_stdin);
        let files = Vec::from_iter(self.sources.iter().filter(|it| !reads_stdin(it)).cloned());
        let mut overlaps = Overlaps::find(&files, languages)?;
        self.sources.iter().try_for_each(|source| {
            let reader =
                Reader { keep_spelling, keep_incomplete: true, ..Reader::new(source, languages) };
            // A reader's errors have no room for a `Failure`, so it waits here.
            let mut failed = Ok(());
            let visit = |dialogue| {
                failed = visit(dialogue);
                failed.as_ref().copied().map_err(|_| mmt_dialogue::Error::Invalid(String::new()))
            };
            let scanned = match reads_stdin(source) {
                true => reader.scan_stream(STDIN, stdin(), visit),
                false => reader.scan_among(&mut overlaps, visit),
            };
            failed.and(scanned.map(drop).map_err(Failure::from))
        })
    }

    fn read(&self) -> Result<Vec<Dialogue>> {
        let mut dialogues = Vec::new();
        self.scan(|dialogue| {
            dialogues.push(dialogue);
            Ok(())
        })?;
        Ok(dialogues)
    }
}

/// The path `-` is standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn open(path: &Path, encoding: &str) -> Result<Lines<'static>> {
    Ok(if is_stdin(path) {
        Lines::new(STDIN, stdin(), encoding)
    } else {
        Lines::open(path, encoding)
    }?)
}

/// Every line of a UTF-8 file, empty ones too.
pub fn lines(path: &Path) -> Result<Vec<String>> {
    Ok(open(path, "utf-8")?.collect::<mmt_dialogue::Result<_>>()?)
}

/// As [`CorpusArgs::dialogues`], with no options.
pub fn dialogues(path: &Path, format: Format, languages: &Languages) -> Result<Vec<Dialogue>> {
    CorpusArgs::default().dialogues(path, format, languages)
}
