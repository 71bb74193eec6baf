//! A table whose columns are all picked by number, and which may therefore have no header.

use mmt_spec::{Columns, Source};

use super::layout::Layout;
use super::{Start, misfit};
use crate::error::Result;
use crate::lines::Lines;
use crate::names;
use crate::table::{Dialect, MAX_TITLE_ROWS, Row, SAMPLE_LINES, is_sentence, usual};

/// Reads up to the header, if there is one. It gives nothing if the columns go by name.
pub(super) fn start(
    lines: &mut Lines,
    source: &Source,
    may_add_translations: bool,
) -> Result<Option<Start>> {
    let headers = match &source.columns {
        Some(Columns::Named(headers)) if headers.are_numbers() => headers,
        _ => return Ok(None),
    };
    let sample = lines.peek(SAMPLE_LINES)?.to_owned();
    let dialect = Dialect::guess(source.format, &sample);
    let width = usual(dialect.sample(&sample, 0).iter().flatten().map(Row::width)).0;
    let mut rows = Vec::from_iter(dialect.sample(&sample, width).into_iter().flatten());
    if rows.is_empty() {
        return Ok(None);
    }
    let first =
        rows.iter().take(MAX_TITLE_ROWS).position(|row| row.filled_cells() > 1).unwrap_or(0);
    let cells = |row: &Row| Vec::from_iter(row.cells().map(|cell| cell.trim().to_owned()));
    let top = cells(&rows[first]);
    let has_sentence = top.iter().any(|cell| is_sentence(cell));
    if source.header.is_none() && !has_sentence && headers.names().all(|name| top.contains(name)) {
        return Ok(None);
    }
    // A column that repeats a word, as `en` on every row, does so in no header.
    let is_heading = |(place, cell): (usize, &String)| {
        names::is_usual(cell) && !rows[first + 1..].iter().any(|row| row.cell(place).trim() == cell)
    };
    let is_usual =
        || !has_sentence && top.iter().enumerate().filter(|&it| is_heading(it)).count() > 1;
    let has_header = source.header.unwrap_or_else(is_usual);

    // A cell that happens to be one of the numbers must not pass for that column's name.
    let is_free = |cell: &String| has_header && cell.parse::<usize>().is_err();
    let mut header =
        Vec::from_iter(top.iter().map(|it| if is_free(it) { it.clone() } else { String::new() }));
    let model = if has_header {
        first
    } else {
        rows.iter().position(|row| row.width() == width).unwrap_or(first)
    };
    let widest = rows.iter().map(Row::width).max().unwrap_or(0);
    let mut row = rows.swap_remove(model);
    header.resize(if dialect == Dialect::SHEET { widest } else { row.width() }, String::new());
    let layout = Layout::find(headers, &header, source, may_add_translations)
        .map_err(|faults| misfit(&lines.file, row.line, &top, &faults))?;
    if has_header {
        let line = row.line;
        while lines.number < line && lines.advance()? {}
        dialect.read(lines, width, &mut row)?;
    }
    Ok(Some(Start { dialect, row, has_header, layout }))
}
