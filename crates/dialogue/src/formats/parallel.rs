//! Line-aligned files or files of SGML, one for each language.

use std::path::{Path, PathBuf};

use super::needs;
use crate::error::{Error, Result};
use crate::files::expand;
use crate::segments::Segments;
use crate::sink::{Flow, Origin, Sink};
use crate::slice;

pub(super) fn read(sink: &mut Sink) -> Flow {
    let [(language, first), (_, second)] = sides(sink)?;
    for [first, second] in in_step([first, second])? {
        read_pairs(language, &mut sink.segments(&first)?, &mut sink.segments(&second)?, sink)?;
    }
    Ok(())
}

/// `language` is that of `texts`.
pub(super) fn read_pairs(
    language: &str,
    texts: &mut Segments,
    translations: &mut Segments,
    sink: &mut Sink,
) -> Flow {
    align(texts, translations, |texts, translations| {
        // All that can be wrong with such a pair is a blank side.
        let blank = if texts.text().trim().is_empty() {
            Origin::line(&texts.lines)
        } else {
            Origin::line(&translations.lines)
        };
        sink.pair(language, [texts.text(), translations.text()], blank)
    })
}

/// The language and pattern of each side, led by the one that is spoken.
/// It also tells the sink which side names a dialogue.
pub(super) fn sides<'a>(sink: &mut Sink<'a>) -> Result<[(&'a str, &'a Path); 2]> {
    let source = sink.source;
    let sides: Vec<_> = source.files.iter().map(|(name, path)| (&**name, &**path)).collect();
    let Ok(mut sides) = <[_; 2]>::try_from(sides) else {
        return Err(needs(source, "two languages in `files`"));
    };
    let names = sides.map(|(name, _)| source.rename(name));
    let spoken = source.language.as_deref().map(|language| source.rename(language));
    if spoken.and_then(|spoken| mmt_language::find(spoken, &names)) == Some(1) {
        sides.reverse();
    }
    sink.names_by_translation =
        slice::is_named_by_translation(sides.map(|(name, _)| source.rename(name)));
    Ok(sides)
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
    texts: &mut Segments,
    translations: &mut Segments,
    mut visit: impl FnMut(&Segments, &Segments) -> Flow,
) -> Flow {
    loop {
        match (texts.advance()?, translations.advance()?) {
            (true, true) => {
                translations.check_partner(texts.id())?;
                visit(texts, translations)?;
            }
            (false, false) => return Ok(()),
            // Blank lines after the end of the other file put nothing out of step.
            _ if texts.text().trim().is_empty() && translations.text().trim().is_empty() => {}
            _ => break,
        }
    }
    while texts.advance()? || translations.advance()? {}
    let unit = if texts.id().or(translations.id()).is_some() { "segments" } else { "lines" };
    let count = |side: &Segments| (side.lines.file.clone(), side.count);
    Err(unequal(unit, count(texts), count(translations)))?
}

fn unequal(unit: &str, first: (String, usize), second: (String, usize)) -> Error {
    Error::invalid(format_args!(
        "{} has {} {unit} and {} has {}; the sides of a source must have as many",
        first.0, first.1, second.0, second.1
    ))
}
