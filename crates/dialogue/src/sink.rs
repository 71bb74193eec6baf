//! Where every format hands in its dialogues. Here they are tidied, checked, named and sliced.

use std::{fmt::Display, path::Path};

use mmt_spec::Source;

use crate::dialogue::Dialogue;
use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::order::Position;
use crate::progress::Meter;
use crate::slice;
use crate::tidy::Tidier;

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

    /// An error about the dialogue, at the line of `turn` if that is known.
    pub fn error(&self, dialogue: &Dialogue, turn: usize, cause: impl Display) -> Error {
        match self.rows.get(turn).map(|row| row.line).or(self.line) {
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
    pub tidier: Tidier<'a>,
    pub meter: Option<&'a Meter<'a>>,
    /// How many more turns are wanted, counting those outside the slice.
    pub turns_left: usize,
    /// Whether a dialogue without an id is named by its translations, and not by its texts. A
    /// format sets it where the job's settings, and not the file, say which side is the text.
    pub names_by_translation: bool,
    pub visit: Visit<'a>,
}

impl<'a> Sink<'a> {
    pub fn open(&self, path: &Path) -> Result<Lines<'a>> {
        Lines::metered(path, self.source.encoding(), self.meter)
    }

    pub fn dialogue(&mut self, mut dialogue: Dialogue, origin: Origin) -> Flow {
        if self.turns_left == 0 {
            return Err(Stop::Enough);
        }
        self.turns_left = self.turns_left.saturating_sub(dialogue.turns.len());
        self.tidier.tidy(&mut dialogue).map_err(|cause| origin.error(&dialogue, 0, cause))?;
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
