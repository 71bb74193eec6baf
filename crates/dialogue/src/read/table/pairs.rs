//! `csv` and `tsv` with a sentence pair on each row, and no header.

use mmt_spec::Format;

use super::{Dialect, is_blank};
use crate::Result;
use crate::read::{Lines, sink::Sink};

/// Columns after the second are ignored.
pub(in crate::read) fn read(mut lines: Lines, languages: [&str; 2], sink: &mut Sink) -> Result<()> {
    let is_tsv = sink.reader.source.format == Format::Tsv;
    let dialects: &[_] = if is_tsv { &[Dialect::TSV] } else { &Dialect::CSV };
    let mut shape: Option<(Dialect, usize)> = None;
    while lines.advance_to_text()? {
        let dialect = shape.map_or_else(|| dialect_of(dialects, lines.line()), |shape| shape.0);
        let row = dialect.row(&mut lines)?;
        if is_blank(&row) {
            continue;
        }
        let [text, translation, ..] = &row[..] else {
            let between = match dialect.delimiter {
                '\t' => "tab".to_owned(),
                other => format!("{other:?}"),
            };
            let rule = "each row has a sentence and its translation, and there is no title";
            return Err(lines.error(format_args!("no {between}; {rule}")));
        };
        let names = |languages: [&str; 2]| {
            (row.iter().zip(languages)).all(|(cell, name)| cell.trim().eq_ignore_ascii_case(name))
        };
        match shape.replace((dialect, row.len())) {
            // Excel's note of the delimiter, which is no guide to the width.
            None if text == "sep=" => shape = None,
            None if names(languages) => {}
            None if names([languages[1], languages[0]]) => {
                return Err(
                    lines.error("this header and `columns` have the languages in other orders")
                );
            }
            // A comma in a cell without quotes would pass for the end of the sentence.
            Some((_, width)) if dialect.has_quotes && width != row.len() => {
                return Err(lines.error(dialect.misfit(row.len(), width, "the row before")));
            }
            _ => sink.pair(languages[0], text, translation)?,
        }
    }
    Ok(())
}

/// A dialect that finds two cells in `line`, or else one that finds more. Sentences often hold a
/// comma, so that is tried last.
fn dialect_of(dialects: &[Dialect], line: &str) -> Dialect {
    let width = |dialect: &Dialect| dialect.split(line).map_or(0, |cells| cells.len());
    let with = |wanted: fn(usize) -> bool| dialects.iter().rfind(|each| wanted(width(each)));
    *with(|cells| cells == 2).or_else(|| with(|cells| cells > 2)).unwrap_or(&dialects[0])
}
