//! Writes a file of dialogues back with a model's translations.
//!
//! The file's own text is copied, and only the translations are replaced in it. So every other
//! value stays as it was written, even a number too large or too exact for a parser to keep.

mod draft;

use std::io::Read;
use std::path::Path;

use mmt_spec::{Columns, Format, Languages, Source};
use serde_json::Value;

use self::draft::Draft;
use crate::dialogue::{Dialogue, TurnId};
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::formats::export::Export;
use crate::formats::recognize;
use crate::input::Input;
use crate::lines::Lines;
use crate::screen::{Screen, Skipped};
use crate::unpack::Limit;

/// Writes a file back with a new translation for each turn that is spoken in the source language.
///
/// `translate` must answer once for each such turn of the chats that it is given, in any order.
/// `write` takes the new file, piece by piece. Rows that the source leaves out stay as they are.
/// `stream`, with its name, stands for the source's `path`.
pub fn fill<E: From<Error>>(
    source: &Source,
    languages: &Languages,
    stream: Option<(&str, impl Read)>,
    mut translate: impl FnMut(&[Dialogue]) -> Result<Vec<(TurnId, String)>, E>,
    mut write: impl FnMut(&str) -> Result<(), E>,
) -> Result<Skipped, E> {
    let (source, mut lines) = open(source, languages, stream)?;
    let mut screen = Screen::new(&source, Some(languages), Filter::new(&source)?);
    let mut finish = |draft: Draft, encode: &dyn Fn(&str) -> String| {
        let is_empty = draft.dialogues.is_empty();
        let translations = if is_empty { Vec::new() } else { translate(&draft.dialogues)? };
        write(&draft.complete(translations, &languages.source, encode)?)
    };
    let as_json = |text: &str| Value::from(text).to_string();
    lines.keep_copy();
    // A draft is dropped once a row is bad, and the screen then gives the error.
    let outcome = match (source.format, &source.columns) {
        (Format::Jsonl, None) => loop {
            match Draft::of_jsonl(&mut lines, &mut screen) {
                Ok(draft) if draft.text.is_empty() => break Ok(()),
                Ok(_) if screen.has_failed() => {}
                Ok(draft) => finish(draft, &as_json)?,
                Err(error) => break Err(error),
            }
        },
        (Format::Bcontrast, _) => {
            finish(Draft::of_bcontrast(lines, &mut screen)?, &as_json)?;
            Ok(())
        }
        (Format::Bmeld | Format::WmtChat, _)
        | (Format::Csv | Format::Tsv, Some(Columns::Named(_))) => {
            let mut export = Export::open(lines, &source, true)?;
            let dialect = export.dialect;
            let encode = |text: &str| {
                // After a space, a spreadsheet sees no formula. Readers trim it.
                let guard = if text.starts_with(['=', '+', '-', '@']) { " " } else { "" };
                dialect.write(&format!("{guard}{text}"))
            };
            match Draft::of_export(&mut export, &mut screen) {
                Ok(draft) if !screen.has_failed() => {
                    finish(draft, &encode)?;
                    Ok(())
                }
                other => other.map(drop),
            }
        }
        (format, _) => Err(Error::invalid(format_args!(
            "this {format} file has no dialogues with a place for translations; \
             make it jsonl with `mmtctl data convert`"
        ))),
    };
    Ok(screen.finish(outcome.map(|()| false))?)
}

/// The source with its format and its columns recognised, and the lines of its file.
fn open<'a>(
    source: &Source,
    languages: &Languages,
    stream: Option<(&str, impl Read + 'a)>,
) -> Result<(Source, Lines<'a>)> {
    let max_mib = source.max_unpacked_mib;
    let mut input = match stream {
        Some((name, stream)) => Input::of_stream(name, stream, Limit::new(0, max_mib)),
        None => Input::open(source.path.as_deref().unwrap_or(Path::new("")), max_mib, None)?,
    };
    let mut source = recognize::format(&mut input, source, Some(languages))?;
    let mut lines = Lines::of_input(input, source.encoding())?;
    if matches!(source.format, Format::Csv | Format::Tsv) {
        source = recognize::table(&mut lines, &source, Some(languages), Some(languages))?;
    }
    Ok((source, lines))
}
