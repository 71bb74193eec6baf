//! Streams the dialogues of a source.

mod overlaps;

use std::io::Read;

use mmt_spec::{Languages, Source};

pub use self::overlaps::Overlaps;
use crate::dialogue::Dialogue;
use crate::error::{Error, Result};
use crate::files::is_pipe;
use crate::filter::Filter;
use crate::formats;
use crate::input::Input;
use crate::overlap::Joiner;
use crate::progress::Meter;
use crate::screen::{LISTED_BAD_ROWS, Screen, Skipped};
use crate::sink::{Flow, Origin, Sink, Stop, Visit};
use crate::unpack::Limit;

/// Streams a source's dialogues, in the order of its files.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub source: &'a Source,
    /// If given, each turn's language is spelt as here, and any other language is an error.
    pub languages: Option<&'a Languages>,
    /// The languages of a file that names none: its text or its left column is in the first.
    /// Without them, such a file is refused.
    pub assumed: Option<&'a Languages>,
    /// Whether WMT's XML gives a system's translations, and not the references.
    pub takes_outputs: bool,
    /// How many bad rows are listed. Unless the source skips them, reading stops at the last.
    pub listed_bad_rows: usize,
    /// Whether turns keep the file's own codes, even though `languages` is given.
    pub keep_spelling: bool,
    /// Whether a sentence pair with an empty side is passed on, as a held-out set needs.
    pub keep_incomplete: bool,
    /// Whether it is an error if a turn that is spoken in the source language has no translation.
    pub require_references: bool,
    /// Reading ends after about this many turns, counting those outside the `slice`.
    pub max_turns: usize,
    /// Advances by each stored byte, or each synthetic dialogue.
    pub meter: Option<&'a Meter<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, languages: Option<&'a Languages>) -> Self {
        Self {
            source,
            languages,
            assumed: None,
            takes_outputs: false,
            listed_bad_rows: LISTED_BAD_ROWS,
            keep_spelling: false,
            keep_incomplete: false,
            require_references: false,
            max_turns: usize::MAX,
            meter: None,
        }
    }

    /// Visits each dialogue. A chat that several of the source's files share is visited once.
    pub fn scan(&self, visit: impl FnMut(Dialogue) -> Result<()>) -> Result<Skipped> {
        self.scan_among(&mut Overlaps::search(&[*self])?, visit)
    }

    /// As [`Reader::scan`], for one of the sources for which `overlaps` were found. A chat is
    /// visited with the last source that has a part of it, so every one of them must be scanned.
    pub fn scan_among(
        &self,
        overlaps: &mut Overlaps,
        visit: impl FnMut(Dialogue) -> Result<()>,
    ) -> Result<Skipped> {
        self.run(self.filter()?, &mut overlaps.0, visit, formats::read_source)
    }

    /// As [`Reader::scan`], from a stream that stands for the source's `path` and is called `name`.
    pub fn scan_stream(
        &self,
        name: &str,
        stream: impl Read,
        visit: impl FnMut(Dialogue) -> Result<()>,
    ) -> Result<Skipped> {
        let input = Input::of_stream(name, stream, Limit::new(0, self.source.max_unpacked_mib));
        let filter = Filter::new(self.source)?;
        self.run(filter, &mut Joiner::default(), visit, |sink| formats::read_file(input, sink))
    }

    /// The source with the format, the columns and the language that its first file shows.
    pub fn recognize(&self) -> Result<Source> {
        let mut stop = |_: Dialogue, _: Origin, _: bool| Err(Stop::Enough);
        let mut sink =
            Reader { max_turns: 0, ..*self }.quiet_sink(Filter::new(self.source)?, &mut stop);
        let outcome = is_cut_short(formats::read_source(&mut sink));
        // What is wrong further down a file is for a scan to tell.
        match sink.recognized {
            Some(found) if found.columns.is_some() || outcome.is_ok() => {
                Ok(Source { path: self.source.path.clone(), ..found })
            }
            _ => outcome.map(|_| self.source.clone()),
        }
    }

    /// The source's `where`, which has read as many rows as it takes to tell 01/02 from 02/01.
    fn filter(&self) -> Result<Filter<'a>> {
        let mut filter = Filter::new(self.source)?;
        if !filter.has_ranges() || self.source.path.as_deref().is_some_and(is_pipe) {
            return Ok(filter);
        }
        filter.is_learning = true;
        let mut ignore = |_: Dialogue, _: Origin, _: bool| Ok(());
        let mut sink = self.quiet_sink(filter, &mut ignore);
        // It ends with an error once it knows enough, and the real pass meets any other again.
        let _ = formats::read_source(&mut sink);
        let mut filter = Filter::new(self.source)?;
        filter.learn_from(&sink.screen.filter);
        Ok(filter)
    }

    fn run(
        &self,
        filter: Filter<'a>,
        joiner: &mut Joiner,
        mut visit: impl FnMut(Dialogue) -> Result<()>,
        read: impl FnOnce(&mut Sink) -> Flow,
    ) -> Result<Skipped> {
        self.check_options()?;
        let mut empty_side = 0;
        let mut deliver = |dialogue: Dialogue, origin: Origin| {
            let is_incomplete = dialogue.is_pair()
                && (dialogue.turns[0].text.is_empty() || dialogue.turns[0].translation.is_none());
            if is_incomplete && !self.keep_incomplete {
                empty_side += 1;
                return Ok(());
            }
            self.check_references(&dialogue, origin)?;
            visit(dialogue)
        };
        let mut join = |dialogue: Dialogue, origin: Origin, _: bool| -> Flow {
            let whole = joiner.add(dialogue, origin)?;
            Ok(whole.map_or(Ok(()), |(dialogue, origin)| deliver(dialogue, origin))?)
        };
        let mut sink = self.sink(filter, &mut join);
        let outcome = is_cut_short(read(&mut sink));
        let skipped = sink.screen.finish(outcome)?;
        if skipped.is_cut_short {
            joiner.drain().try_for_each(|(file, chat)| deliver(chat, Origin::file(&file)))?;
        }
        Ok(Skipped { empty_side, ..skipped })
    }

    fn sink<'s>(&self, filter: Filter<'s>, visit: Visit<'s>) -> Sink<'s>
    where
        'a: 's,
    {
        let Self { source, languages, assumed, takes_outputs, meter, max_turns, .. } = *self;
        let mut screen = Screen::new(source, languages, filter);
        (screen.tidier.keep_spelling, screen.max_listed) =
            (self.keep_spelling, self.listed_bad_rows);
        Sink {
            source,
            screen,
            assumed,
            takes_outputs,
            takes_only_exports: false,
            recognized: None,
            meter,
            turns_left: max_turns,
            names_by_translation: false,
            visit,
        }
    }

    /// A sink for a pass before the real one, which is the one to count and to list bad rows.
    fn quiet_sink<'s>(&self, filter: Filter<'s>, visit: Visit<'s>) -> Sink<'s>
    where
        'a: 's,
    {
        let mut sink = Reader { meter: None, ..*self }.sink(filter, visit);
        sink.screen.skips = true;
        sink
    }

    fn check_options(&self) -> Result<()> {
        let Some(languages) = self.languages else { return Ok(()) };
        self.source.check_languages(languages).map_err(|problem| match self.source.paths().next() {
            Some(path) => Error::in_file(path, problem),
            None => Error::invalid(problem),
        })
    }

    fn check_references(&self, dialogue: &Dialogue, origin: Origin) -> Result<()> {
        let Some(languages) = self.languages.filter(|_| self.require_references) else {
            return Ok(());
        };
        dialogue.spoken_turns(&languages.source).try_for_each(|turn| {
            match dialogue.turns[turn].sides(&languages.source) {
                [text, ""] if !text.is_empty() => {
                    Err(origin.error(dialogue, turn, format_args!("no reference for {text:?}")))
                }
                _ => Ok(()),
            }
        })
    }
}

fn is_cut_short(flow: Flow) -> Result<bool> {
    match flow {
        Ok(()) => Ok(false),
        Err(Stop::Enough) => Ok(true),
        Err(Stop::Failed(error)) => Err(error),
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
