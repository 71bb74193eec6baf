//! Two line-aligned files: sentence pairs, or the turns of MSCTD's dialogues.

use std::path::{Path, PathBuf};

use super::{Lines, expand, formats::json_line, needs, sink::Sink};
use crate::{Dialogue, Error, Result, Turn};

pub(super) fn pairs(sink: &mut Sink) -> Result<()> {
    let reader = sink.reader;
    let [(language, first), (_, second)] = sides(sink)?;
    for [first, second] in in_step([first, second])? {
        align(reader.open(&first)?, reader.open(&second)?, |lines, translation| {
            sink.pair(language, lines.line(), translation)
        })?;
    }
    Ok(())
}

/// Each line of the index lists one dialogue's line numbers, from 0. Nobody is named as speaker.
pub(super) fn msctd(index: &Path, sink: &mut Sink) -> Result<()> {
    let reader = sink.reader;
    let [(language, first), (_, second)] = sides(sink)?;
    for [index, first, second] in in_step([index, first, second])? {
        let (mut turns, mut bytes) = (Vec::new(), 0);
        align(reader.open(&first)?, reader.open(&second)?, |lines, translation| {
            turns.push(Dialogue::pair(language, lines.line(), translation).turns.pop());
            bytes += size_of::<Turn>() + lines.line().len() + translation.len();
            lines.check_held(bytes)
        })?;
        let mut index = reader.open(&index)?;
        while index.advance_to_text()? {
            let numbers: Vec<usize> = json_line(&index)?;
            let take = |number| take(&mut turns, number, &first).map_err(|why| index.error(why));
            let turns = numbers.into_iter().map(take).collect::<Result<_>>()?;
            sink.dialogue(Dialogue { id: String::new(), turns }, |cause| index.error(cause))?;
        }
        let has_text = |turn: &Turn| !turn.text.trim().is_empty();
        if let Some(left) = turns.iter().position(|turn| turn.as_ref().is_some_and(has_text)) {
            let cause = format!("no dialogue of {} has this line; is it their index?", index.file);
            return Err(Error::at_line(&first.display().to_string(), left + 1, cause));
        }
    }
    Ok(())
}

fn take(turns: &mut [Option<Turn>], number: usize, file: &Path) -> Result<Turn, String> {
    let lines = turns.len();
    let beyond = || format!("it lists {number}, and {} has {lines} lines", file.display());
    turns.get_mut(number).ok_or_else(beyond)?.take().ok_or_else(|| format!("it repeats {number}"))
}

/// The language and pattern of each side, led by the one that is spoken.
fn sides<'a>(sink: &Sink<'a>) -> Result<[(&'a str, &'a Path); 2]> {
    let source = sink.reader.source;
    let sides: Vec<_> = source.files.iter().map(|(name, path)| (&**name, &**path)).collect();
    let [first, second] = sides[..] else { return Err(needs(source, "two languages in `files`")) };
    let spoken = source.language.as_deref().map(|language| source.rename(language));
    Ok(if spoken == Some(source.rename(second.0)) { [second, first] } else { [first, second] })
}

/// The files that several patterns match, paired in sorted order.
fn in_step<const N: usize>(patterns: [&Path; N]) -> Result<Vec<[PathBuf; N]>> {
    let paths = patterns.into_iter().map(expand).collect::<Result<Vec<_>>>()?;
    let count = |side: usize| (patterns[side].display().to_string(), paths[side].len());
    if let Some(odd) = paths.iter().position(|side| side.len() != paths[0].len()) {
        return Err(unequal("files", count(0), count(odd)));
    }
    Ok((0..paths[0].len())
        .map(|file| std::array::from_fn(|side| paths[side][file].clone()))
        .collect())
}

/// Visits each line of `texts` with its translation.
fn align(
    mut texts: Lines,
    mut translations: Lines,
    mut visit: impl FnMut(&Lines, &str) -> Result<()>,
) -> Result<()> {
    loop {
        match (texts.advance()?, translations.advance()?) {
            (true, true) => visit(&texts, translations.line())?,
            (false, false) => return Ok(()),
            // Blank lines after the end of the other file put nothing out of step.
            _ if texts.line().trim().is_empty() && translations.line().trim().is_empty() => {}
            _ => break,
        }
    }
    while texts.advance()? || translations.advance()? {}
    Err(unequal("lines", (texts.file, texts.number), (translations.file, translations.number)))
}

fn unequal(unit: &str, first: (String, usize), second: (String, usize)) -> Error {
    Error::invalid(format_args!(
        "{} has {} {unit} and {} has {}; the sides of a source must have as many",
        first.0, first.1, second.0, second.1
    ))
}
