//! Line-aligned files, one for each language.

use std::path::{Path, PathBuf};

use mmt_spec::Source;

use super::{Lines, expand, needs, sink::Sink};
use crate::{Error, Result};

pub(super) fn pairs(sink: &mut Sink) -> Result<()> {
    let reader = sink.reader;
    let [(language, first), (_, second)] = sides(reader.source)?;
    for [first, second] in in_step([first, second])? {
        align(reader.open(&first)?, reader.open(&second)?, |lines, translation| {
            sink.pair(language, lines.line(), translation)
        })?;
    }
    Ok(())
}

/// The language and pattern of each side, led by the one that is spoken.
pub(super) fn sides(source: &Source) -> Result<[(&str, &Path); 2]> {
    let sides: Vec<_> = source.files.iter().map(|(name, path)| (&**name, &**path)).collect();
    let [first, second] = sides[..] else { return Err(needs(source, "two languages in `files`")) };
    let spoken = source.language.as_deref().map(|language| source.rename(language));
    Ok(if spoken == Some(source.rename(second.0)) { [second, first] } else { [first, second] })
}

/// The files that several patterns match, paired in sorted order.
pub(super) fn in_step<const N: usize>(patterns: [&Path; N]) -> Result<Vec<[PathBuf; N]>> {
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
pub(super) fn align(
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
