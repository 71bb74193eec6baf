//! From a source's files to dialogues.

mod bcontrast;
mod formats;
mod lines;
mod parallel;

use std::io::BufRead;
use std::path::{Path, PathBuf};

use mmt_spec::{Format, Languages, Source};

use self::lines::Lines;
use crate::{Dialogue, Error, Result, sample::hash, synthetic};

const MAX_DIALOGUE_TURNS: usize = 10_000;

/// All of a source's dialogues, in the order of its files.
pub fn read(source: &Source) -> Result<Vec<Dialogue>> {
    collect(|visit| scan(source, None, visit).map(drop))
}

/// As [`read`], from a stream that stands for the source's `path`. Errors call it `name`.
pub fn read_stream(name: &str, stream: impl BufRead, source: &Source) -> Result<Vec<Dialogue>> {
    collect(|visit| {
        read_file(source, Lines::new(name, stream), &mut Sink::new(source, None, visit))
    })
}

/// Every line of a text file, empty ones too.
pub fn read_lines(path: &Path) -> Result<Vec<String>> {
    Lines::open(path)?.collect()
}

/// As [`read_lines`], from a stream. Errors call it `name`.
pub fn read_lines_from(name: &str, stream: impl BufRead) -> Result<Vec<String>> {
    Lines::new(name, stream).collect()
}

/// Checks, without reading them, that a source's files exist and are in the job's languages.
pub fn check(source: &Source, languages: &Languages) -> Result<()> {
    source.paths().try_for_each(|pattern| expand(pattern).map(drop))?;
    let own: Vec<&str> = match source.format {
        Format::Bcontrast | Format::Synthetic => vec!["en", "de"],
        Format::Parallel => source.files.keys().map(String::as_str).collect(),
        Format::Tsv => source.columns.iter().map(String::as_str).collect(),
        Format::Dailydialog | Format::Jsonl => source.language.as_deref().into_iter().collect(),
    };
    own.into_iter().try_for_each(|own| check_language(own, languages)).map_err(|cause| match source
        .paths()
        .next()
    {
        Some(path) => Error::in_file(path, cause),
        None => Error::invalid(format_args!("a {} source: {cause}", source.format)),
    })
}

type Visit<'a> = &'a mut dyn FnMut(Dialogue) -> Result<()>;

fn collect(read: impl FnOnce(Visit) -> Result<()>) -> Result<Vec<Dialogue>> {
    let mut dialogues = Vec::new();
    read(&mut |dialogue| {
        dialogues.push(dialogue);
        Ok(())
    })?;
    Ok(dialogues)
}

/// Streams a source's dialogues, and returns how many pairs it dropped for an empty side.
pub(crate) fn scan(source: &Source, languages: Option<&Languages>, visit: Visit) -> Result<usize> {
    if let Some(languages) = languages {
        check(source, languages)?;
    }
    let mut sink = Sink::new(source, languages, visit);
    match (source.format, &source.path) {
        (Format::Synthetic, _) => {
            let dialogues = source.dialogues.ok_or_else(|| needs(source, "`dialogues`"))?;
            for dialogue in synthetic::generate(source, dialogues) {
                sink.dialogue(dialogue, Error::invalid)?;
            }
        }
        (Format::Parallel, _) => parallel::read(source, &mut sink)?,
        (_, Some(pattern)) => {
            for path in expand(pattern)? {
                read_file(source, Lines::open(&path)?, &mut sink)?;
            }
        }
        (_, None) => return Err(needs(source, "`path`")),
    }
    Ok(sink.incomplete)
}

fn read_file(source: &Source, lines: Lines, sink: &mut Sink) -> Result<()> {
    match (source.format, &source.columns[..], &source.language) {
        (Format::Jsonl, ..) => formats::jsonl(lines, sink),
        (Format::Bcontrast, ..) => bcontrast::read(lines, sink),
        (Format::Tsv, [language, _], _) => formats::tsv(lines, language, sink),
        (Format::Tsv, ..) => Err(needs(source, "two languages in `columns`")),
        (Format::Dailydialog, _, Some(language)) => formats::dailydialog(lines, language, sink),
        (Format::Dailydialog, ..) => Err(needs(source, "`language`")),
        (Format::Parallel | Format::Synthetic, ..) => {
            Err(Error::invalid(format_args!("format {} is not read from one file", source.format)))
        }
    }
}

fn needs(source: &Source, what: &str) -> Error {
    Error::invalid(format_args!("format {} needs {what}", source.format))
}

/// The files that a path or pattern names, in sorted order. There is at least one.
pub fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    // What exists is no pattern, even with brackets in its name.
    let Some(base) = pattern.ancestors().find(|ancestor| ancestor.exists()) else {
        return matches(pattern, &pattern.to_string_lossy());
    };
    match pattern.strip_prefix(base) {
        Ok(rest) if base != pattern => {
            let base = glob::Pattern::escape(&base.to_string_lossy());
            matches(pattern, &Path::new(&base).join(rest).to_string_lossy())
        }
        _ if pattern.is_dir() => {
            Err(Error::in_file(pattern, "is a folder; name its files, as in `*.jsonl`"))
        }
        _ => Ok(vec![pattern.into()]),
    }
}

fn matches(written: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths =
        glob::glob_with(pattern, options).map_err(|cause| Error::in_file(written, cause.msg))?;
    let mut paths: Vec<_> =
        paths.collect::<Result<_, _>>().map_err(|cause| Error::in_file(written, cause))?;
    paths.retain(|path| !path.is_dir());
    if paths.is_empty() {
        return Err(Error::in_file(written, "no such file"));
    }
    Ok(paths)
}

/// What every dialogue passes on its way from a reader: it is tidied, checked, named and sliced.
struct Sink<'a> {
    slice: [f64; 2],
    languages: Option<&'a Languages>,
    visit: Visit<'a>,
    dialogues: usize,
    incomplete: usize,
}

impl<'a> Sink<'a> {
    fn new(source: &Source, languages: Option<&'a Languages>, visit: Visit<'a>) -> Self {
        let slice = source.slice.unwrap_or([0.0, 1.0]);
        Self { slice, languages, visit, dialogues: 0, incomplete: 0 }
    }

    /// `locate` adds the dialogue's place to what is wrong with it.
    fn dialogue(
        &mut self,
        mut dialogue: Dialogue,
        locate: impl FnOnce(String) -> Error,
    ) -> Result<()> {
        for turn in &mut dialogue.turns {
            trim(&mut turn.language);
            trim(&mut turn.text);
            for field in [&mut turn.speaker, &mut turn.translation] {
                field.iter_mut().for_each(trim);
                field.take_if(|text| text.is_empty());
            }
        }
        check_dialogue(&dialogue, self.languages).map_err(locate)?;
        self.dialogues += 1;
        if dialogue.id.is_empty() {
            dialogue.id = self.dialogues.to_string();
        }
        if self.keeps(&dialogue.id) { (self.visit)(dialogue) } else { Ok(()) }
    }

    fn pair(&mut self, language: &str, text: &str, translation: &str) -> Result<()> {
        match (text.trim(), translation.trim()) {
            ("", "") => {}
            ("", _) | (_, "") => self.incomplete += 1,
            _ => self.dialogue(Dialogue::pair(language, text, translation), Error::invalid)?,
        }
        Ok(())
    }

    fn keeps(&self, id: &str) -> bool {
        // 53 bits are exact in an `f64`, so the place stays below 1.
        let place = || (hash(id) >> 11) as f64 / (1_u64 << 53) as f64;
        self.slice == [0.0, 1.0] || (self.slice[0]..self.slice[1]).contains(&place())
    }
}

fn trim(text: &mut String) {
    if text.trim().len() != text.len() {
        *text = text.trim().to_owned();
    }
}

pub(crate) fn check_dialogue(
    dialogue: &Dialogue,
    languages: Option<&Languages>,
) -> Result<(), String> {
    let turns = dialogue.turns.len();
    if turns > MAX_DIALOGUE_TURNS {
        return Err(format!("a dialogue of {turns} turns; the most is {MAX_DIALOGUE_TURNS}"));
    }
    let Some(languages) = languages else { return Ok(()) };
    dialogue.turns.iter().try_for_each(|turn| check_language(&turn.language, languages))
}

fn check_language(language: &str, Languages { source, target }: &Languages) -> Result<(), String> {
    if language == source || language == target {
        return Ok(());
    }
    Err(format!("text in {language:?}, but the languages are {source} and {target}"))
}
