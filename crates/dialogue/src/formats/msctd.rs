//! MSCTD: a turn on each line, and an index whose lines list each dialogue's turns, from 0.

use std::path::Path;

use super::json;
use super::parallel::{align, in_step, sides};
use crate::dialogue::{Dialogue, Turn};
use crate::error::{Error, Result};
use crate::lines::{Lines, check_held};
use crate::segments::Segments;
use crate::sink::{Flow, Origin, Sink};

pub(super) fn read(index: &Path, sink: &mut Sink) -> Flow {
    if let [(language, only)] = Vec::from_iter(&sink.source.files)[..] {
        return in_step([index, only])?.iter().try_for_each(|[index, only]| {
            let (mut lines, mut turns) = (sink.segments(only)?, Turns::new(only, language));
            while lines.advance()? {
                turns.add(&lines, "")?;
            }
            turns.gather(sink.open(index)?, sink)
        });
    }
    let [(language, first), (_, second)] = sides(sink)?;
    in_step([index, first, second])?.iter().try_for_each(|[index, first, second]| {
        let mut turns = Turns::new(first, language);
        align(&mut sink.segments(first)?, &mut sink.segments(second)?, |texts, other| {
            Ok(turns.add(texts, other.text())?)
        })?;
        turns.gather(sink.open(index)?, sink)
    })
}

/// The turns of one file, by line. Each leaves when a dialogue takes it.
struct Turns<'a> {
    file: String,
    language: &'a str,
    waiting: Vec<Option<Turn>>,
    bytes: usize,
}

impl<'a> Turns<'a> {
    fn new(file: &Path, language: &'a str) -> Self {
        Self { file: file.display().to_string(), language, waiting: Vec::new(), bytes: 0 }
    }

    fn add(&mut self, texts: &Segments, translation: &str) -> Result<()> {
        self.waiting.push(Dialogue::pair(self.language, texts.text(), translation).turns.pop());
        self.bytes += size_of::<Turn>() + texts.text().len() + translation.len();
        check_held(self.bytes).map_err(|cause| texts.lines.error(cause))
    }

    fn gather(mut self, mut index: Lines, sink: &mut Sink) -> Flow {
        while index.advance_to_text()? {
            let numbers: Vec<usize> = json::line(&index)?;
            let turns = numbers.into_iter().map(|number| self.take(number));
            let turns = turns.collect::<Result<_, _>>().map_err(|cause| index.error(cause))?;
            sink.dialogue(Dialogue::chat(String::new(), turns), Origin::line(&index))?;
        }
        let has_text = |turn: &Turn| !turn.text.trim().is_empty();
        let left = self.waiting.iter().position(|turn| turn.as_ref().is_some_and(has_text));
        left.map_or(Ok(()), |left| {
            let cause = format!("no dialogue of {} has this line; is that its index?", index.file);
            Err(Error::at_line(&self.file, left + 1, cause).into())
        })
    }

    fn take(&mut self, number: usize) -> Result<Turn, String> {
        let lines = self.waiting.len();
        let beyond = || format!("it lists {number}, and {} has {lines} lines", self.file);
        let turn = self.waiting.get_mut(number).ok_or_else(beyond)?;
        turn.take().ok_or_else(|| format!("it repeats {number}"))
    }
}
