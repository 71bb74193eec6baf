//! Where every format hands in its dialogues. Here they are tidied, checked, named and sliced.

use std::{fmt::Display, path::Path};

use mmt_spec::{Columns, Languages, Source};

use crate::dialogue::Dialogue;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::lines::Lines;
use crate::order::Position;
use crate::progress::Meter;
use crate::screen::Screen;
use crate::segments::Segments;
use crate::slice;

/// Why a format stops before the end of its files.
pub(crate) enum Stop {
    /// No more dialogues are wanted.
    Enough,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) type Flow = Result<(), Stop>;

/// Where a dialogue was found.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub file: &'a str,
    /// The line on which it starts, if the format has lines.
    pub line: Option<usize>,
    /// The row of each turn, if it comes from a table.
    pub rows: &'a [Position],
}

impl<'a> Origin<'a> {
    pub fn file(file: &'a str) -> Self {
        Self { file, line: None, rows: &[] }
    }

    /// The line last read.
    pub fn line(lines: &'a Lines) -> Self {
        Self { line: Some(lines.number), ..Self::file(&lines.file) }
    }

    fn line_of(&self, turn: usize) -> Option<usize> {
        self.rows.get(turn).map(|row| row.line).or(self.line)
    }

    /// An error about the dialogue, at the line of `turn` if that is known.
    pub fn error(&self, dialogue: &Dialogue, turn: usize, cause: impl Display) -> Error {
        match self.line_of(turn) {
            Some(line) => Error::at_line(self.file, line, cause),
            None => {
                Error::invalid(format_args!("{}: dialogue {:?}: {cause}", self.file, dialogue.id))
            }
        }
    }
}

/// Takes each dialogue of the slice, with its origin and whether the file gave it an id.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(Dialogue, Origin, bool) -> Flow;

pub(crate) struct Sink<'a> {
    pub source: &'a Source,
    pub screen: Screen<'a>,
    /// See [`crate::Reader::assumed`].
    pub assumed: Option<&'a Languages>,
    /// See [`crate::Reader::takes_outputs`].
    pub takes_outputs: bool,
    /// Whether only those files are read that may share chats with others.
    pub takes_only_exports: bool,
    /// The source as it applies to the file last begun, with what was recognised filled in.
    pub recognized: Option<Source>,
    pub meter: Option<&'a Meter<'a>>,
    /// How many more turns are wanted, counting those outside the slice.
    pub turns_left: usize,
    /// Whether a dialogue without an id is named by its translations, and not by its texts. A
    /// format sets it where the job's settings, and not the file, say which side is the text.
    pub names_by_translation: bool,
    pub visit: Visit<'a>,
}

impl<'a> Sink<'a> {
    pub fn input(&self, path: &Path) -> Result<Input<'a>> {
        Input::open(path, self.source.max_unpacked_mib, self.meter)
    }

    pub fn open(&self, path: &Path) -> Result<Lines<'a>> {
        Lines::of_input(self.input(path)?, self.source.encoding())
    }

    pub fn segments(&self, path: &Path) -> Result<Segments<'a>> {
        self.open(path).map(Segments::new)
    }

    /// Notes what a file has turned out to be, and says whether it is to be read.
    pub fn begin(&mut self, source: &Source) -> bool {
        (self.recognized, self.names_by_translation) = (Some(source.clone()), false);
        !self.takes_only_exports || is_export(source)
    }

    pub fn dialogue(&mut self, mut dialogue: Dialogue, origin: Origin) -> Flow {
        if self.turns_left == 0 {
            return Err(Stop::Enough);
        }
        self.turns_left = self.turns_left.saturating_sub(dialogue.turns.len());
        if !tidy(&mut dialogue, origin, &mut self.screen)? || self.screen.has_failed() {
            return Ok(());
        }
        let has_id = !dialogue.id.is_empty();
        if !has_id {
            dialogue.id = slice::content_id(&dialogue, self.names_by_translation);
        }
        if slice::contains(self.source.slice, &dialogue) {
            (self.visit)(dialogue, origin, has_id)?;
        }
        Ok(())
    }

    /// Hands in a sentence pair, unless both of its sides are blank.
    pub fn pair(&mut self, language: &str, sides: [&str; 2], origin: Origin) -> Flow {
        match sides.map(str::trim) {
            ["", ""] => Ok(()),
            [text, translation] => {
                self.dialogue(Dialogue::pair(language, text, translation), origin)
            }
        }
    }
}

/// Says whether the dialogue is good. One that is not counts as a bad row, where it has a line.
pub(crate) fn tidy(dialogue: &mut Dialogue, origin: Origin, screen: &mut Screen) -> Result<bool> {
    match (screen.tidier.tidy(dialogue), origin.line_of(0)) {
        (Ok(()), _) => Ok(true),
        (Err(cause), Some(line)) if screen.has_rows() => {
            screen.reject(origin.file, line, cause).map(|()| false)
        }
        (Err(cause), _) => Err(origin.error(dialogue, 0, cause)),
    }
}

/// Whether its files may be a user's own chats with ids, of which two may hold the same chat.
pub(crate) fn is_export(source: &Source) -> bool {
    match &source.columns {
        Some(Columns::Named(headers)) => headers.dialogue.is_some(),
        Some(Columns::Languages(_)) => false,
        None => source.format.has_columns(),
    }
}
