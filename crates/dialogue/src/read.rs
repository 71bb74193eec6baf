//! From a source's files to dialogues.

mod bcontrast;
mod files;
mod fill;
mod formats;
mod lines;
mod msctd;
mod parallel;
mod sink;
mod table;
mod taskmaster;

use std::{io::Read, path::Path};

use mmt_spec::{Format, Languages, Source};

pub use self::files::{Metered, stored_bytes};
pub use self::files::{expand, open_stored};
pub use self::fill::{Filler, fill};
pub use self::lines::Lines;
use self::sink::Sink;
pub use self::sink::check_dialogue;
use crate::{Dialogue, Error, Result, progress::Meter, synthetic};

/// Streams a source's dialogues, in the order of its files.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub source: &'a Source,
    /// If given, text in any other language is an error.
    pub languages: Option<&'a Languages>,
    /// Whether a sentence pair with an empty side is passed on, as a held-out set needs.
    pub keep_incomplete: bool,
    /// Whether it is an error if a turn that is spoken in the source language has no translation.
    pub require_references: bool,
    /// Reading ends after about this many turns, counting those outside the `slice`.
    pub max_turns: usize,
    /// Advances by each stored byte, or each synthetic dialogue.
    pub meter: Option<&'a Meter<'a>>,
}

/// What a reader did not pass on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    /// Sentence pairs with an empty side.
    pub empty_side: u64,
    /// Whether `max_turns` left a part unread.
    pub is_cut_short: bool,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, languages: Option<&'a Languages>) -> Self {
        Self {
            source,
            languages,
            keep_incomplete: false,
            require_references: false,
            max_turns: usize::MAX,
            meter: None,
        }
    }

    pub fn scan(&self, visit: impl FnMut(Dialogue) -> Result<()>) -> Result<Skipped> {
        self.run(visit, |sink| match (self.source.format, &self.source.path) {
            (Format::Synthetic, _) => generate(sink),
            (Format::Parallel, _) => parallel::pairs(sink),
            (Format::Msctd, Some(index)) => msctd::read(index, sink),
            (_, Some(pattern)) => {
                expand(pattern)?.iter().try_for_each(|path| read_file(self.open(path)?, sink))
            }
            (Format::Derived, None) => Err(Error::invalid("a derived source is made by its job")),
            (_, None) => Err(needs(self.source, "`path`")),
        })
    }

    /// As [`Reader::scan`], from a stream that stands for the source's `path` and is called `name`.
    pub fn scan_stream(
        &self,
        name: &str,
        stream: impl Read,
        visit: impl FnMut(Dialogue) -> Result<()>,
    ) -> Result<Skipped> {
        self.run(visit, |sink| read_file(Lines::new(name, stream, self.source.encoding())?, sink))
    }

    fn run(
        &self,
        mut visit: impl FnMut(Dialogue) -> Result<()>,
        read: impl FnOnce(&mut Sink) -> Result<()>,
    ) -> Result<Skipped> {
        if let Some(languages) = self.languages {
            self.source.check_languages(languages).map_err(|problem| {
                match self.source.paths().next() {
                    Some(path) => Error::in_file(path, problem),
                    None => Error::invalid(problem),
                }
            })?;
        }
        let mut sink = Sink::new(self, &mut visit);
        match read(&mut sink) {
            Err(error) if !sink.skipped.is_cut_short => Err(error),
            _ => Ok(sink.skipped),
        }
    }

    fn open(&self, path: &Path) -> Result<Lines<'a>> {
        Lines::metered(path, self.source.encoding(), self.meter)
    }
}

/// All of a source's dialogues.
pub fn read(source: &Source) -> Result<Vec<Dialogue>> {
    let mut dialogues = Vec::new();
    Reader::new(source, None).scan(|dialogue| {
        dialogues.push(dialogue);
        Ok(())
    })?;
    Ok(dialogues)
}

/// As [`read`], from a stream.
pub fn read_stream(name: &str, stream: impl Read, source: &Source) -> Result<Vec<Dialogue>> {
    let mut dialogues = Vec::new();
    Reader::new(source, None).scan_stream(name, stream, |dialogue| {
        dialogues.push(dialogue);
        Ok(())
    })?;
    Ok(dialogues)
}

fn generate(sink: &mut Sink) -> Result<()> {
    let Reader { source, meter, .. } = *sink.reader;
    let dialogues = source.dialogues.ok_or_else(|| needs(source, "`dialogues`"))?;
    synthetic::generate(source, dialogues).try_for_each(|dialogue| {
        meter.inspect(|meter| meter.advance(1));
        sink.dialogue(dialogue, Error::invalid)
    })
}

fn read_file(lines: Lines, sink: &mut Sink) -> Result<()> {
    let source = sink.reader.source;
    match (source.format, source.language_pair(), source.language.as_deref()) {
        (Format::Jsonl, ..) => formats::jsonl(lines, sink),
        (Format::Bcontrast, ..) => bcontrast::read(lines, sink),
        (Format::Taskmaster, _, language) => {
            taskmaster::read(lines, language.unwrap_or("en"), sink)
        }
        (Format::Dailydialog, _, Some(language)) => formats::dailydialog(lines, language, sink),
        (Format::Dailydialog, ..) => Err(needs(source, "`language`")),
        (Format::Csv | Format::Tsv, Some(languages), _) => {
            table::pairs::read(lines, languages, sink)
        }
        (Format::Csv | Format::Tsv, ..) if source.columns.is_none() => {
            Err(needs(source, "`columns`"))
        }
        (Format::Csv | Format::Tsv | Format::Bmeld | Format::WmtChat, ..) => {
            table::read(lines, sink)
        }
        (format @ (Format::Parallel | Format::Msctd | Format::Synthetic | Format::Derived), ..) => {
            Err(Error::invalid(format_args!("format {format} is not read from one file")))
        }
    }
}

fn needs(source: &Source, what: &str) -> Error {
    Error::invalid(format_args!("format {} needs {what}", source.format))
}

/// Adds a dialogue's place to what is wrong with it, where that place is not one line.
fn in_dialogue(file: &str, id: &str) -> impl FnOnce(String) -> Error {
    move |cause| Error::invalid(format_args!("{file}: dialogue {id:?}: {cause}"))
}
