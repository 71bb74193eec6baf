//! The options by which a command is given a corpus.

mod options;

use std::io::stdin;
use std::path::{Path, PathBuf};

use mmt_dialogue::{Dialogue, Lines, Overlaps, Reader, Segments, Skipped};
use mmt_spec::{Columns, Format, Languages, Overrides, Source};

pub use self::options::{FileArgs, one_of};
use crate::failure::{Failure, Result};
use crate::terminal::{note, one_line};
use crate::view::counted;

/// What errors call standard input.
pub const STDIN: &str = "stdin";

#[derive(Default, clap::Args)]
pub struct CorpusArgs {
    #[command(flatten)]
    pub file_options: FileArgs,
    /// Keep this range of the dialogues, as in 0.9,1
    #[arg(long, value_name = "FROM,TO", value_parser = slice, conflicts_with = "job")]
    slice: Option<[f64; 2]>,
    /// Read a corpus of this job file, with all of its options
    #[arg(long, value_name = "JOB.yaml", requires = "data", conflicts_with = "reading")]
    job: Option<PathBuf>,
    /// That corpus's name under `data`
    #[arg(long, value_name = "NAME", requires = "job")]
    data: Option<String>,
    /// Where that job's relative data paths start
    #[arg(long, value_name = "DIR", requires = "job")]
    data_dir: Option<PathBuf>,
}

fn slice(text: &str) -> std::result::Result<[f64; 2], &'static str> {
    serde_json::from_str(&format!("[{text}]")).map_err(|_| "not two numbers, as in 0.9,1")
}

impl CorpusArgs {
    pub fn names_job(&self) -> bool {
        self.job.is_some()
    }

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
        Ok(Some(Input::of(sources.clone(), Some(job.languages.clone()))))
    }

    /// The corpus that `--job` and `--data` name, if they are given, and the job's languages.
    pub fn of_job(&self) -> Result<Option<(Vec<Dialogue>, Languages)>> {
        let Some(input) = self.job_input()? else { return Ok(None) };
        Ok(Some(input.read()?).zip(input.languages))
    }

    /// Whether the file at `path` has a format, and is not a sentence on each line.
    pub fn has_format(&self, path: &Path) -> bool {
        self.slice.is_some() || self.file_options.are_for_a_corpus() || !self.is_one_side(path)
    }

    /// Whether nothing in the file's name or start shows it to be more than one side of a corpus.
    pub fn is_one_side(&self, path: &Path) -> bool {
        mmt_dialogue::is_one_side(path, self.file_options.encoding.as_deref())
    }

    /// What the options say of the file at `path`. It is not yet checked.
    pub fn source(&self, path: Option<&Path>) -> Source {
        let sides = self.file_options.source(None);
        // Where `--files` names the sides, the default of standard input is no path.
        let path = path.filter(|path| {
            !is_stdin(path) || sides.files.is_empty() || sides.format == Format::Msctd
        });
        Source { slice: self.slice, ..self.file_options.source(path) }
    }

    /// The sentences of a file, in `--encoding`.
    pub fn lines(&self, path: &Path) -> Result<Segments<'static>> {
        open(path, self.file_options.encoding.as_deref().unwrap_or("utf-8")).map(Segments::new)
    }
}

/// Takes a source whose options must name a language, and do not, to be in the first of `languages`.
pub fn in_languages(mut source: Source, languages: &Languages) -> Source {
    let lacks_one = match (source.format, &source.columns) {
        (_, Some(Columns::Named(headers))) => {
            headers.language.is_none() && headers.by_language.is_empty()
        }
        (Format::Dailydialog, _) => true,
        (format, _) => format == Format::Msctd && source.files.len() > 1,
    };
    if lacks_one && source.language.is_none() {
        source.language = Some(languages.source.clone());
    }
    source
}

/// A corpus, as it is in its files: nothing is cleaned or dropped.
pub struct Input {
    pub sources: Vec<Source>,
    /// If given, turns' languages are spelt as here, and any other language is an error.
    pub languages: Option<Languages>,
    /// See [`Reader::assumed`].
    assumed: Option<Languages>,
    /// See [`Reader::takes_outputs`].
    pub takes_outputs: bool,
    /// See [`Reader::listed_bad_rows`], whose default it may replace.
    pub listed_bad_rows: Option<usize>,
}

impl Input {
    fn of(sources: Vec<Source>, languages: Option<Languages>) -> Self {
        Self { sources, languages, assumed: None, takes_outputs: false, listed_bad_rows: None }
    }

    /// A file in `languages`, if those are known. One that names none is taken to be in `assumed`.
    pub fn new(
        source: Source,
        languages: Option<&Languages>,
        assumed: Option<&Languages>,
    ) -> Result<Self> {
        let source = match assumed {
            Some(assumed) => in_languages(source, assumed),
            None => source,
        };
        source.check_options().map_err(Failure::input)?;
        Ok(Self { assumed: assumed.cloned(), ..Self::of(vec![source], languages.cloned()) })
    }

    /// It tells the user what was left out, and gives the counts.
    pub fn scan(&self, visit: impl FnMut(Dialogue) -> Result) -> Result<Skipped> {
        self.run(false, visit)
    }

    /// As [`Input::scan`], but turns keep the codes that their files have for the languages.
    pub fn scan_as_written(&self, visit: impl FnMut(Dialogue) -> Result) -> Result<Skipped> {
        self.run(true, visit)
    }

    pub fn reader<'a>(&'a self, source: &'a Source) -> Reader<'a> {
        let usual = Reader::new(source, self.languages.as_ref());
        Reader {
            assumed: self.assumed.as_ref(),
            takes_outputs: self.takes_outputs,
            listed_bad_rows: self.listed_bad_rows.unwrap_or(usual.listed_bad_rows),
            keep_incomplete: true,
            ..usual
        }
    }

    fn run(
        &self,
        keep_spelling: bool,
        mut visit: impl FnMut(Dialogue) -> Result,
    ) -> Result<Skipped> {
        let reads_stdin = |source: &Source| source.path.as_deref().is_some_and(is_stdin);
        let files = self.sources.iter().filter(|source| !reads_stdin(source));
        let mut overlaps =
            Overlaps::search(&Vec::from_iter(files.map(|source| self.reader(source))))?;
        let mut total = Skipped::default();
        for source in &self.sources {
            let reader = Reader { keep_spelling, ..self.reader(source) };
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
            let skipped = failed.and(scanned.map_err(Failure::from))?;
            report(source, &skipped);
            total.filtered += skipped.filtered;
            total.bad_rows += skipped.bad_rows;
        }
        Ok(total)
    }

    pub fn read(&self) -> Result<Vec<Dialogue>> {
        let mut dialogues = Vec::new();
        self.scan(|dialogue| {
            dialogues.push(dialogue);
            Ok(())
        })?;
        Ok(dialogues)
    }
}

/// Tells the user which rows of a source were left out.
pub fn report(source: &Source, skipped: &Skipped) {
    skipped.problems.iter().for_each(|problem| note(format!("warning: {problem}")));
    let counts = [(skipped.filtered, "filtered row"), (skipped.bad_rows, "bad row")];
    let counts = counts.into_iter().filter(|&(count, _)| count > 0);
    let counts = Vec::from_iter(counts.map(|(count, noun)| counted(count as usize, noun)));
    if let Some(path) = source.path.as_ref().filter(|_| !counts.is_empty()) {
        let start = if skipped.is_cut_short { "the start of " } else { "" };
        let file = if is_stdin(path) { STDIN.into() } else { one_line(&path.to_string_lossy()) };
        note(format!("Left out {} of {start}{file}.", counts.join(" and ")));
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

/// Every sentence of a UTF-8 file, empty ones too.
pub fn lines(path: &Path) -> Result<Vec<String>> {
    Ok(CorpusArgs::default().lines(path)?.collect::<mmt_dialogue::Result<_>>()?)
}

/// All dialogues of one file. One that names no languages is taken to be in `languages`.
pub fn dialogues(path: &Path, format: Format, languages: &Languages) -> Result<Vec<Dialogue>> {
    Input::new(Source { path: Some(path.into()), ..Source::new(format) }, None, Some(languages))?
        .read()
}
