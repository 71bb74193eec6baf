//! Streams the dialogues of a source.

use std::collections::HashSet;
use std::io::Read;

use mmt_spec::{Languages, Source};

use crate::dialogue::Dialogue;
use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::overlap::{Joiner, Planner};
use crate::progress::Meter;
use crate::sink::{Flow, Origin, Sink, Stop, Visit};
use crate::tidy::Tidier;
use crate::{files, formats};

/// A file that starts with this many lone turns or dialogues without ids is no export of chats,
/// and is not searched for overlaps. So a huge file of sentence pairs is read only once.
const MAX_LEADING_SENTENCES: usize = 1000;

/// Streams a source's dialogues, in the order of its files.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub source: &'a Source,
    /// If given, each turn's language is spelt as here, and any other language is an error.
    pub languages: Option<&'a Languages>,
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
        self.run(&mut overlaps.0, visit, formats::read_source)
    }

    /// As [`Reader::scan`], from a stream that stands for the source's `path` and is called `name`.
    pub fn scan_stream(
        &self,
        name: &str,
        stream: impl Read,
        visit: impl FnMut(Dialogue) -> Result<()>,
    ) -> Result<Skipped> {
        self.run(&mut Joiner::default(), visit, |sink| {
            formats::read_file(Lines::new(name, stream, self.source.encoding())?, sink)
        })
    }

    fn run(
        &self,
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
        let flow = read(&mut self.sink(&mut |dialogue, origin, _| {
            let whole = joiner.add(dialogue, origin)?;
            Ok(whole.map_or(Ok(()), |(dialogue, origin)| deliver(dialogue, origin))?)
        }));
        let is_cut_short = is_cut_short(flow)?;
        if is_cut_short {
            joiner.drain().try_for_each(|(file, chat)| deliver(chat, Origin::file(&file)))?;
        }
        Ok(Skipped { empty_side, is_cut_short })
    }

    fn sink<'s>(&'s self, visit: Visit<'s>) -> Sink<'s> {
        let Self { source, languages, meter, max_turns, .. } = *self;
        let mut tidier = Tidier::new(source, languages);
        tidier.keep_spelling = self.keep_spelling;
        Sink { source, tidier, meter, turns_left: max_turns, names_by_translation: false, visit }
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

/// The chats that stand in more than one export of a corpus, as when two exports cover the same
/// days. [`Reader::scan_among`] makes one dialogue of each.
#[derive(Default)]
pub struct Overlaps(Joiner);

impl Overlaps {
    /// Reads the exports among `sources` once, if there are several. It keeps no text.
    pub fn find(sources: &[Source], languages: Option<&Languages>) -> Result<Self> {
        Self::search(&Vec::from_iter(sources.iter().map(|one| Reader::new(one, languages))))
    }

    fn search(readers: &[Reader]) -> Result<Self> {
        let (mut exports, mut seen) = (Vec::new(), HashSet::new());
        for reader in readers.iter().filter(|reader| formats::is_export(reader.source)) {
            reader.check_options()?;
            let paths = reader.source.path.as_deref().map_or(Ok(Vec::new()), files::expand)?;
            // A file that a job lists twice is meant to count twice.
            let new = paths.into_iter().filter(|path| seen.insert(path.clone()));
            exports.extend(new.map(|path| (Reader { meter: None, ..*reader }, path)));
        }
        if exports.len() < 2 {
            return Ok(Self::default());
        }
        let (mut planner, mut turns) = (Planner::default(), 0);
        for (mut reader, path) in exports {
            let (mut has_chats, mut dialogues) = (false, 0);
            reader.max_turns = reader.max_turns.saturating_sub(turns);
            let mut note = |dialogue: Dialogue, origin: Origin, has_id: bool| {
                has_chats |= has_id && dialogue.turns.len() > 1;
                dialogues += 1;
                if has_id && !dialogue.is_pair() {
                    planner.add(dialogue, origin.rows);
                }
                if has_chats || dialogues < MAX_LEADING_SENTENCES {
                    Ok(())
                } else {
                    Err(Stop::Enough)
                }
            };
            let mut sink = reader.sink(&mut note);
            is_cut_short(formats::read_file(sink.open(&path)?, &mut sink))?;
            turns += reader.max_turns - sink.turns_left;
            planner.end_file(&path.display().to_string());
            if turns >= readers[0].max_turns {
                break;
            }
        }
        Ok(Self(planner.finish()))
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
