//! Sentence pairs from two line-aligned files.

use std::path::Path;

use mmt_spec::Source;

use super::{Sink, expand, lines::Lines, needs};
use crate::{Error, Result};

/// The files that two patterns match are paired in sorted order.
pub(super) fn read(source: &Source, sink: &mut Sink) -> Result<()> {
    let [(language, first), (_, second)] = source.files.iter().collect::<Vec<_>>()[..] else {
        return Err(needs(source, "two languages in `files`"));
    };
    let (firsts, seconds) = (expand(first)?, expand(second)?);
    if firsts.len() != seconds.len() {
        return Err(unequal("files", (first, firsts.len()), (second, seconds.len())));
    }
    firsts
        .iter()
        .zip(&seconds)
        .try_for_each(|(first, second)| read_pair(language, first, second, sink))
}

fn read_pair(language: &str, first: &Path, second: &Path, sink: &mut Sink) -> Result<()> {
    let (mut texts, mut translations) = (Lines::open(first)?, Lines::open(second)?);
    loop {
        match (texts.next().transpose()?, translations.next().transpose()?) {
            (Some(text), Some(translation)) => sink.pair(language, &text, &translation)?,
            (None, None) => return Ok(()),
            // Blank lines after the end of the other file put nothing out of step.
            (Some(line), None) | (None, Some(line)) if line.trim().is_empty() => {}
            _ => break,
        }
    }
    for rest in [&mut texts, &mut translations] {
        rest.try_for_each(|line| line.map(drop))?;
    }
    Err(unequal("lines", (first, texts.number), (second, translations.number)))
}

fn unequal(unit: &str, first: (&Path, usize), second: (&Path, usize)) -> Error {
    Error::invalid(format_args!(
        "{} has {} {unit} and {} has {}; the sides of a parallel source must have as many",
        first.0.display(),
        first.1,
        second.0.display(),
        second.1
    ))
}
