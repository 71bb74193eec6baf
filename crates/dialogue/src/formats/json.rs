//! `json`, which is a list of records or several in a row, and what all formats in JSON share.

use std::io::BufRead;

use mmt_spec::Source;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::records::{Node, Records};
use crate::error::{Error, Result};
use crate::lines::{Lines, Text};
use crate::sink::{Flow, Sink};

/// It holds one record at a time.
pub(super) fn read(lines: Lines, source: &Source, sink: &mut Sink) -> Flow {
    let (file, mut text) = (lines.file.clone(), Text::new(lines));
    let is_list = takes(&mut text, b'[')?;
    let mut records = Records::new(&file, source, is_list);
    let mut has_more = if is_list { !takes(&mut text, b']')? } else { peek(&mut text)?.is_some() };
    while has_more {
        if !matches!(peek(&mut text)?, Some(b'{' | b'[')) {
            return Err(text.error("expected a record, in {braces}").into());
        }
        text.start_item();
        let line = text.line();
        let json =
            Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut text));
        let json = json.map_err(|cause| text.error(without_place(&cause)))?;
        match Node::of_json(&json, 0) {
            Ok(record) => records.add(record, line, sink)?,
            Err(cause) => sink.screen.reject(&file, line, cause)?,
        }
        has_more = if is_list { takes(&mut text, b',')? } else { peek(&mut text)?.is_some() };
        if is_list && !has_more && !takes(&mut text, b']')? {
            return Err(text.error("expected `,` or `]` after a record").into());
        }
    }
    if peek(&mut text)?.is_some() {
        return Err(text.error("text follows the end of the list").into());
    }
    records.finish(sink)
}

/// The next byte that is not white space.
fn peek(text: &mut Text) -> Result<Option<u8>> {
    loop {
        match text.fill_buf().map(|bytes| bytes.first().copied()) {
            Ok(Some(byte)) if byte.is_ascii_whitespace() => text.consume(1),
            next => return next.map_err(|cause| text.error(cause)),
        }
    }
}

/// Moves past `mark`, if that comes next.
fn takes(text: &mut Text, mark: u8) -> Result<bool> {
    let is_next = peek(text)? == Some(mark);
    text.consume(usize::from(is_next));
    Ok(is_next)
}

fn without_place(error: &serde_json::Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

/// Parses the line last read.
pub(crate) fn line<'a, T: Deserialize<'a>>(lines: &'a Lines) -> Result<T> {
    parse(lines.line()).map_err(|cause| lines.error(cause))
}

pub(super) fn parse<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T, String> {
    serde_json::from_str(line).map_err(|cause| {
        let hint = if cause.is_data() { "" } else { "; each line must be one whole dialogue" };
        format!("{}{hint}", describe(&cause))
    })
}

/// Makes the error for a `file` that is all one text of JSON.
pub(crate) fn error(file: &str) -> impl Fn(serde_json::Error) -> Error {
    move |cause| Error::at_line(file, cause.line().max(1), describe(&cause))
}

/// A JSON error without its line, which goes after the file's name.
fn describe(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column ", error.line()), " at column ")
}
