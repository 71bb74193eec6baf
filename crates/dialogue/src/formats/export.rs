//! Tables with a header and a turn on each row: a chat export, BMELD and the WMT chat tasks.

mod chats;
mod layout;
mod numbered;
mod rows;

use mmt_spec::{Columns, Format, Source};

use self::layout::Faults;
pub(crate) use self::layout::{Layout, places};
pub(crate) use self::rows::{Entry, Rows, as_rounded};
use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::screen::Screen;
use crate::sink::{Flow, Sink};
use crate::table::{Dialect, MAX_TITLE_ROWS, Row, SAMPLE_LINES};

pub(crate) struct Export<'a> {
    pub lines: Lines<'a>,
    pub dialect: Dialect,
    /// Its cells are empty if the file has none.
    pub header: Vec<String>,
    pub has_header: bool,
    /// The row last read, which at first is the header.
    pub row: Row,
    pub rows: Rows,
}

/// How a table starts.
struct Start {
    dialect: Dialect,
    /// The header, or else the first row of data.
    row: Row,
    has_header: bool,
    layout: Layout,
}

pub(super) fn read(lines: Lines, source: &Source, sink: &mut Sink) -> Flow {
    let mut export = Export::open(lines, source, false)?;
    while let Some(entry) = export.next(&mut sink.screen)? {
        export.rows.add(entry, sink)?;
    }
    export.rows.flush(true, sink)
}

impl<'a> Export<'a> {
    /// Reads up to the header. With `may_add_translations`, their column may be missing.
    pub fn open(mut lines: Lines<'a>, source: &Source, may_add_translations: bool) -> Result<Self> {
        let Start { dialect, row, has_header, layout } =
            match numbered::start(&mut lines, source, may_add_translations)? {
                Some(start) => start,
                None => find_header(&mut lines, source, may_add_translations)?,
            };
        let header = row.cells().map(|cell| if has_header { cell.into() } else { String::new() });
        let (header, rows) = (header.collect(), Rows::new(&lines.file, source, layout));
        Ok(Self { lines, dialect, header, has_header, row, rows })
    }

    /// Reads the next row that is neither blank nor left out.
    pub fn next(&mut self, screen: &mut Screen) -> Result<Option<Entry>> {
        let Self { lines, dialect, header, has_header, row, rows } = self;
        while lines.advance_to_text()? {
            if !dialect.read_or_reject(lines, header.len(), row, screen)? || row.filled_width() == 0
            {
                continue;
            } else if row.cells().eq(header.iter().map(String::as_str)) {
                return Ok(Some(Entry::Header));
            }
            // Spreadsheets leave empty cells at the ends of rows, the header's too.
            let is_short =
                header.iter().skip(row.width()).any(|it| !*has_header || !it.trim().is_empty());
            if *dialect != Dialect::SHEET && (is_short || row.filled_width() > header.len()) {
                let model = if *has_header { "the header" } else { "the others" };
                screen.reject(
                    &lines.file,
                    row.line,
                    dialect.misfit(row.width(), header.len(), model),
                )?;
                continue;
            }
            let group = if rows.layout.dialogue.is_some() { 0 } else { row.line };
            if let Some(entry) = rows.parse(row, group, |_| true, screen)? {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

/// The header is the first row that has every column in any dialect.
fn find_header(lines: &mut Lines, source: &Source, may_add_translations: bool) -> Result<Start> {
    let choices = match &source.columns {
        Some(Columns::Named(headers)) => vec![(**headers).clone()],
        _ => layout::published(source.format),
    };
    // Only `tsv` looks ahead, so that a pipe of `csv` is not waited for.
    let sample = if source.format == Format::Tsv { lines.peek(SAMPLE_LINES)? } else { "" };
    let dialects = Dialect::choices(source.format, sample);
    let mut nearest: Option<(usize, Vec<String>, Faults)> = None;
    for _ in 0..=MAX_TITLE_ROWS {
        if !lines.advance_to_text()? {
            break;
        }
        for &dialect in &dialects {
            let Some(row) = dialect.split(lines) else { continue };
            let header: Vec<String> = row.cells().map(Into::into).collect();
            for headers in &choices {
                match Layout::find(headers, &header, source, may_add_translations) {
                    Ok(layout) => return Ok(Start { dialect, row, has_header: true, layout }),
                    Err(faults)
                        if nearest.as_ref().is_none_or(|best| faults.len() < best.2.len()) =>
                    {
                        nearest = Some((lines.number, header.clone(), faults));
                    }
                    Err(_) => {}
                }
            }
        }
    }
    let Some((line, header, faults)) = nearest else {
        return Err(Error::invalid(format_args!("{}: no header row", lines.file)));
    };
    Err(misfit(&lines.file, line, &header, &faults))
}

fn misfit(file: &str, line: usize, header: &[String], faults: &Faults) -> Error {
    let found: String = format!("{header:?}").chars().take(400).collect();
    Error::at_line(
        file,
        line,
        format_args!("the header has {}; it reads {found}", faults.join(", and ")),
    )
}
