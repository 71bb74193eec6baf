//! Works out the format of a file, and what its columns hold.

mod columns;
mod plain;

use std::path::Path;

use mmt_spec::{Columns, Format, Languages, Source};

pub(super) use self::columns::{Field, Wish};
pub use self::plain::is_one_side;
use super::export::Export;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::kinds::{self, starts_with_tag};
use crate::lines::Lines;
use crate::table::{Dialect, MAX_TITLE_ROWS, SAMPLE_LINES};
use crate::unpack::extension;

/// The format that an extension stands for. Only its contents tell what an `.xml` file is.
pub(super) fn by_extension(extension: &str) -> Option<Format> {
    match extension {
        "jsonl" | "ndjson" => Some(Format::Jsonl),
        "json" => Some(Format::Json),
        "parquet" => Some(Format::Parquet),
        "csv" => Some(Format::Csv),
        "tsv" | "tab" | "txt" => Some(Format::Tsv),
        "xlsx" | "xlsm" => Some(Format::Xlsx),
        "tmx" => Some(Format::Tmx),
        "xlf" | "xliff" | "sdlxliff" | "mqxliff" | "mxliff" => Some(Format::Xliff),
        _ => None,
    }
}

/// The source with the format of this file in place of `auto`.
pub(crate) fn format(
    input: &mut Input,
    source: &Source,
    assumed: Option<&Languages>,
) -> Result<Source> {
    if source.format != Format::Auto {
        return Ok(source.clone());
    }
    let start = input.start()?;
    let file = Path::new(&input.name);
    let format = by_start(&extension(&input.name), &start, source)
        .map_err(|cause| Error::in_file(file, cause))?;
    let mut own = Source { format, path: Some(file.into()), ..source.clone() };
    if format == Format::Dailydialog && own.language.is_none() {
        own.language = assumed.map(|languages| languages.source.clone());
    }
    own.check_options().map_err(|problem| Error::in_file(file, problem))?;
    Ok(own)
}

fn decoded(start: &[u8], source: &Source) -> String {
    let encoding = encoding_rs::Encoding::for_label(source.encoding().as_bytes());
    encoding.unwrap_or(encoding_rs::UTF_8).decode(start).0.into_owned()
}

fn by_start(extension: &str, start: &[u8], source: &Source) -> Result<Format, String> {
    let named = by_extension(extension);
    if start.starts_with(b"PAR1\x15") || named == Some(Format::Parquet) {
        return Ok(Format::Parquet);
    } else if named == Some(Format::Xlsx) {
        return Ok(Format::Xlsx);
    } else if let Some(kind) = kinds::by_extension(extension).or_else(|| kinds::by_start(start)) {
        return Err(kind);
    }
    let text = decoded(start, source);
    let is_free = source.columns.is_none();
    match named {
        Some(Format::Csv | Format::Tsv) if is_free => {
            Ok(public_table(&text, source).or(named).unwrap_or_default())
        }
        Some(Format::Json) => Ok(public_json(&text).filter(|_| is_free).unwrap_or(Format::Json)),
        Some(format @ (Format::Jsonl | Format::Csv | Format::Tsv)) => Ok(format),
        _ if text.trim_start().starts_with('<') => by_root(&text, named),
        Some(format) => Ok(format),
        None if text.trim_start().starts_with(['{', '[']) => {
            let first = text.trim_start().lines().next().unwrap_or_default();
            let is_whole = first.starts_with('{')
                && serde_json::from_str::<serde::de::IgnoredAny>(first).is_ok();
            let usual = if is_whole { Format::Jsonl } else { Format::Json };
            Ok(public_json(&text).filter(|_| is_free).unwrap_or(usual))
        }
        None => public_table(&text, source).filter(|_| is_free).ok_or_else(|| {
            "neither its name nor its start tells its format; give `format:` (or --format)".into()
        }),
    }
}

fn by_root(text: &str, named: Option<Format>) -> Result<Format, String> {
    let root = kinds::from_root(text).unwrap_or_default();
    let roots = [("<tmx", Format::Tmx), ("<xliff", Format::Xliff), ("<dataset", Format::WmtXml)];
    let found = roots.into_iter().find(|(tag, _)| starts_with_tag(root, tag));
    found.map(|(_, format)| format).or(named).ok_or_else(|| {
        let name = root.split([' ', '\t', '\r', '\n', '>']).next().unwrap_or_default();
        kinds::by_first_line(root).unwrap_or_else(|| {
            format!("this is XML that starts with {name}>; mmt reads TMX, XLIFF and WMT's XML")
        })
    })
}

/// The public corpus that is laid out in this way, if one is.
fn public_table(text: &str, source: &Source) -> Option<Format> {
    if text.lines().next()?.contains("__eou__") {
        return Some(Format::Dailydialog);
    }
    let is_public = |&format: &Format| {
        let public = Source { format, conditions: Default::default(), ..source.clone() };
        Export::open(Lines::of_text(text), &public, false).is_ok()
    };
    [Format::WmtChat, Format::Bmeld].into_iter().find(is_public)
}

fn public_json(text: &str) -> Option<Format> {
    let text: String = text.split_whitespace().collect();
    let has = |keys: &[&str]| keys.iter().all(|key| text.contains(&format!("\"{key}\":")));
    let has_lists = text.starts_with('{') && text.split('"').nth(2) == Some(":[{");
    let has_roles =
        ["agent", "customer"].iter().any(|it| text.contains(&format!("\"speaker\":\"{it}\"")));
    if has_lists && has_roles && has(&["source", "target"]) {
        Some(Format::Bcontrast)
    } else if has(&["conversation_id", "utterances", "index", "speaker", "text"])
        && !has(&["translation"])
    {
        Some(Format::Taskmaster)
    } else {
        None
    }
}

/// Completes a table's source that has no `columns`, by its header.
pub(crate) fn table(
    lines: &mut Lines,
    source: &Source,
    languages: Option<&Languages>,
    assumed: Option<&Languages>,
) -> Result<Source> {
    if source.columns.is_some() {
        return Ok(source.clone());
    }
    let wish = Wish::new(source, languages, assumed);
    if let Some(found) = by_header(lines, &wish)? {
        return Ok(found);
    }
    if let Some(Languages { source: left, target: right }) = assumed {
        let columns = Some(Columns::Languages(vec![left.clone(), right.clone()]));
        return Ok(Source { columns, ..source.clone() });
    }
    // What is no text at all is refused as that.
    lines.advance_to_text()?;
    let cause = "no header tells what its columns hold; give `columns:` (or --columns), as in \
                 [en, de], {en: 3, de: 4} or {dialogue: Chat, language: Locale, text: Message}, \
                 or --languages";
    Err(Error::in_file(lines.file.as_ref(), cause))
}

fn by_header(lines: &mut Lines, wish: &Wish) -> Result<Option<Source>> {
    let sample = lines.peek(SAMPLE_LINES)?.to_owned();
    let (dialects, mut start) =
        (Dialect::choices(wish.source.format, &sample), Lines::of_text(&sample));
    for _ in 0..=MAX_TITLE_ROWS {
        if !start.advance_to_text().unwrap_or(false) {
            break;
        }
        for row in dialects.iter().filter_map(|dialect| dialect.split(&start)) {
            let fields = Vec::from_iter(row.cells().map(|cell| Field::of_table(cell.trim())));
            let found = wish.source_of(&fields, true);
            if let Some(found) =
                found.map_err(|lack| Error::at_line(&lines.file, row.line, lack))?
            {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}
