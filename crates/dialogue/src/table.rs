//! From lines to rows of cells.
//!
//! The `csv` crate is of no use here: it lets a stray quote swallow the rows after it, in silence.

mod row;

use std::{borrow::Cow, cmp::Reverse, collections::BTreeMap};

use mmt_spec::Format;

use self::row::Cell;
pub(crate) use self::row::{Row, SHEET_LINE_BREAK};
use crate::error::{Error, Result};
use crate::lines::{Lines, MAX_LINE_BYTES};
use crate::screen::Screen;

/// How far down the header or the first row of data may be, under a title.
pub(crate) const MAX_TITLE_ROWS: usize = 20;
/// How many lines at the start of a file are looked at to tell how it is written.
pub(crate) const SAMPLE_LINES: usize = 200;
/// How many lines a quoted cell of `tsv` may run on for.
const MAX_TSV_CELL_LINES: usize = 100;
/// This many rows in which all text is in quotes are a program's work, and no quotations.
const MIN_QUOTED_ROWS: usize = 5;
/// Beside another sign of a spreadsheet, this many quoted rows or cells are enough.
const MIN_QUOTED_WITH_SIGN: usize = 3;

const QUOTE_RULE: &str = "put the whole cell in quotes, and double each quote inside it";

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Dialect {
    pub delimiter: char,
    quotes: Quotes,
}

#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    /// A cell that starts with a quote is a quoted cell, as in RFC 4180.
    Always,
    /// Quotes are text, except around a cell that a spreadsheet had to quote: one that holds a
    /// quote, a tab or a line break. Excel also quotes the cells that hold a comma.
    WhereNeeded { around_commas: bool },
    /// No cell can hold the delimiter or a line end.
    Never,
}

struct StrayQuote;

impl Dialect {
    /// A spreadsheet's choice of delimiter follows its locale.
    pub const CSV: [Self; 4] = [Self::csv(','), Self::csv(';'), Self::QUOTED_TSV, Self::csv('|')];
    pub const QUOTED_TSV: Self = Self::csv('\t');
    /// How a workbook's rows are written, so that each is one line with its own number. A row may
    /// have any width, since no cell can have been split.
    pub const SHEET: Self = Self { delimiter: '\u{1f}', quotes: Quotes::Never };

    /// The dialects that a header may be in, the likeliest first.
    pub fn choices(format: Format, sample: &str) -> Vec<Self> {
        match format {
            Format::Xlsx => vec![Self::SHEET],
            Format::Tsv => [Self::tsv(sample)].into_iter().chain(Self::CSV).collect(),
            _ => Self::CSV.into(),
        }
    }

    /// The dialect of a file that starts with `sample`, where no header shows it.
    pub fn guess(format: Format, sample: &str) -> Self {
        // In CSV it is the one in which the most rows have one width. Sentences often hold a comma,
        // so in a tie that comes last.
        let fit = |dialect: Self| {
            let (width, rows) = usual(dialect.sample(sample, 0).iter().flatten().map(Row::width));
            (rows, width == 2, dialect)
        };
        match format {
            Format::Xlsx => Self::SHEET,
            Format::Tsv => Self::tsv(sample),
            _ => (Self::CSV.map(fit).into_iter().filter(|&(rows, ..)| rows > 0))
                .max_by_key(|&(rows, is_two, _)| (rows, is_two))
                .map_or(Self::CSV[0], |best| best.2),
        }
    }

    const fn csv(delimiter: char) -> Self {
        Self { delimiter, quotes: Quotes::Always }
    }

    /// The dialect of a tab-separated file that starts with `sample`.
    pub fn tsv(sample: &str) -> Self {
        let rows: Option<Vec<Row>> = Self::QUOTED_TSV.sample(sample, 0).into_iter().collect();
        let rows = rows.unwrap_or_default();
        let (mut quoted, mut bare) = (Vec::new(), Vec::new());
        for row in &rows {
            for (cell, text) in row.cells.iter().zip(row.cells()) {
                if cell.is_quoted { quoted.push(text) } else { bare.push(text) }
            }
        }
        let tab = |cell: &Cow<str>| cell.contains('\t');
        let doubles_quotes = quoted.iter().any(|cell| cell.contains('"'));
        if rows.len() >= if doubles_quotes { MIN_QUOTED_WITH_SIGN } else { MIN_QUOTED_ROWS }
            && !(quoted.is_empty() || quoted.iter().any(tab))
            && !bare.iter().any(|cell| cell.contains(char::is_alphabetic))
        {
            return Self::QUOTED_TSV;
        }
        let around_commas = quoted.iter().all(|cell| cell.contains([',', '"', '\n', '\t']))
            && !bare.iter().any(|cell| cell.contains([',', '"']))
            && (quoted.len() >= MIN_QUOTED_WITH_SIGN || doubles_quotes);
        Self { delimiter: '\t', quotes: Quotes::WhereNeeded { around_commas } }
    }

    /// The rows of `sample` that are not blank, with `None` for a broken one.
    pub fn sample(self, sample: &str, width: usize) -> Vec<Option<Row>> {
        let (mut lines, mut rows) = (Lines::of_text(sample), Vec::new());
        while let Ok(true) = lines.advance_to_text() {
            let mut row = Row::default();
            match self.read(&mut lines, width, &mut row) {
                Ok(()) if row.filled_width() == 0 => {}
                Ok(()) => rows.push(Some(row)),
                // The end of the sample may have cut a quoted cell short.
                Err(_) if lines.number >= SAMPLE_LINES => {}
                Err(_) => rows.push(None),
            }
        }
        rows
    }

    /// The line last read, if that is a whole row.
    pub fn split(self, lines: &Lines) -> Option<Row> {
        let mut row = Row::default();
        self.read(&mut Lines::of_text(lines.line()).at_first_line()?, 0, &mut row).ok()?;
        Some(Row { line: lines.number, ..row })
    }

    /// Reads the row that starts on the line last read, and may run on over more. `width` is the
    /// number of cells that is expected, by which `tsv` tells quoting from quotations.
    pub fn read(self, lines: &mut Lines, width: usize, row: &mut Row) -> Result<()> {
        row.start(lines.number, lines.line());
        row.is_of_sheet = self == Self::SHEET;
        let around_commas = match self.quotes {
            Quotes::Always => return self.read_quoted(lines, row),
            Quotes::WhereNeeded { around_commas } => Some(around_commas),
            Quotes::Never => None,
        };
        let (mut start, mut has_open_quote) = (0, false);
        for cell in row.text.split(self.delimiter) {
            let is_quoted = around_commas.is_some_and(|it| is_needfully_quoted(cell, it));
            has_open_quote |= cell.strip_prefix('"').is_some_and(|it| after_quote(it).is_none());
            row.cells.push(Cell { span: start..start + cell.len(), is_quoted });
            start += cell.len() + 1;
        }
        if has_open_quote && !row.is_of_sheet && is_quoted_row(row, lines, width)? {
            return Self::QUOTED_TSV.read(lines, width, row);
        }
        Ok(())
    }

    /// As [`Dialect::read`], but a row that is broken within its one line is a bad row, and gives
    /// false. After a quote that ran on over lines, nobody can tell where the next row starts.
    pub fn read_or_reject(
        self,
        lines: &mut Lines,
        width: usize,
        row: &mut Row,
        screen: &mut Screen,
    ) -> Result<bool> {
        let first = lines.number;
        match self.read(lines, width, row) {
            Err(Error::Invalid(_)) if lines.number == first => {
                let cause = "a cell that starts with a quote has text after its end, or no end";
                screen.reject(&lines.file, first, format_args!("{cause}; {QUOTE_RULE}"))?;
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn read_quoted(self, lines: &mut Lines, row: &mut Row) -> Result<()> {
        let (mut from, mut open) = (0, None);
        let cause = loop {
            match self.scan(row, from, open) {
                Ok(None) => return Ok(()),
                Ok(start) => (from, open) = (row.text.len(), start),
                Err(StrayQuote) => {
                    break format!("has text after its end on line {}", lines.number);
                }
            }
            row.text.push_str(lines.line_end());
            if row.text.len() > MAX_LINE_BYTES || !lines.advance()? {
                break "is never closed".to_owned();
            }
            row.text.push_str(lines.line());
        };
        let message = format_args!("a cell that starts with a quote {cause}; {QUOTE_RULE}");
        Err(Error::at_line(&lines.file, row.line, message))
    }

    /// Adds the cells of the row's text from the byte `from` on. It takes and returns the start of
    /// the last cell, if that cell's quote is still open.
    fn scan(
        self,
        Row { text, cells, .. }: &mut Row,
        mut from: usize,
        mut open: Option<usize>,
    ) -> Result<Option<usize>, StrayQuote> {
        loop {
            let mut rest = &text[from..];
            let (start, inside) = match open.take() {
                Some(start) => (start, Some(rest)),
                None => (from, rest.trim_start_matches(' ').strip_prefix('"')),
            };
            if let Some(inside) = inside {
                let Some(after) = after_quote(inside) else { return Ok(Some(start)) };
                rest = after.trim_start_matches(' ');
                if !(rest.is_empty() || rest.starts_with(self.delimiter)) {
                    return Err(StrayQuote);
                }
            }
            let end = text.len() - rest.len() + rest.find(self.delimiter).unwrap_or(rest.len());
            cells.push(Cell { span: start..end, is_quoted: inside.is_some() });
            if end == text.len() {
                return Ok(None);
            }
            from = end + 1;
        }
    }

    /// What to say of a row that is not as wide as its `model`.
    pub fn misfit(self, cells: usize, expected: usize, model: &str) -> String {
        let plural = if cells == 1 { "" } else { "s" };
        let rule = format!("a cell that holds {} or a line break needs quotes", self.mark());
        format!("the row has {cells} cell{plural}, and {model} {expected}; {rule}")
    }

    /// The delimiter, as a message names it.
    pub fn mark(self) -> String {
        if self.delimiter == '\t' { "a tab".into() } else { format!("{:?}", self.delimiter) }
    }

    /// Writes `text` as a cell that reads as `text` again. Most programs take every tab of a `tsv`
    /// file for the end of a cell, so there it becomes a space. A translation has a line break only
    /// where its turn has one, so the file's reader already knows quoted cells.
    pub fn write(self, text: &str) -> String {
        let (text, needs_quotes) = match self.quotes {
            Quotes::Always | Quotes::Never => {
                (text.into(), text.contains([self.delimiter, '"', '\n', '\r']))
            }
            Quotes::WhereNeeded { around_commas } => (
                text.replace('\t', " "),
                text.contains('\n')
                    || is_needfully_quoted(text, true)
                    || (around_commas && text.contains([',', '"'])),
            ),
        };
        if needs_quotes { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    }
}

/// The most common width of two cells or more, and how often it occurs. Of two that are as common
/// it takes the smaller.
pub(crate) fn usual(widths: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    widths.filter(|&width| width > 1).for_each(|width| *counts.entry(width).or_default() += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, Reverse(width))).unwrap_or((2, 0))
}

/// What follows the closing quote, if there is one. A doubled quote closes nothing.
fn after_quote(mut rest: &str) -> Option<&str> {
    loop {
        let after = rest.split_once('"')?.1;
        let Some(more) = after.strip_prefix('"') else { return Some(after) };
        rest = more;
    }
}

/// Whether a cell of `tsv` is in quotes because of what it holds, as `"Say ""hi""."` is.
fn is_needfully_quoted(cell: &str, around_commas: bool) -> bool {
    let Some(inside) = cell.strip_prefix('"').filter(|inside| after_quote(inside) == Some(""))
    else {
        return false;
    };
    // Chinese puts no space between two quotations, as in "好吗？""好。"
    let has_doubled_quote = inside.contains("\"\"") && !inside.split("\"\"").all(is_sentence);
    has_doubled_quote || (around_commas && inside.contains(','))
}

/// Whether a cell ends as a sentence does.
pub(crate) fn is_sentence(cell: &str) -> bool {
    let bare = cell.trim_end_matches([' ', '"', '\'', '“', '”', '«', '»', '」']);
    bare.ends_with(['.', '?', '!', '…', '。', '？', '！', '؟', '।'])
}

/// Whether a line of `tsv` with an open quote starts a row of `width` cells, of which one holds a
/// tab or line breaks. A quotation that spans rows would swallow both, and so does not pass.
fn is_quoted_row(row: &Row, lines: &mut Lines, width: usize) -> Result<bool> {
    let text = format!("{}\n{}", row.text, lines.peek(MAX_TSV_CELL_LINES)?);
    let Some(mut ahead) = Lines::of_text(&text).at_first_line() else { return Ok(false) };
    let mut quoted = Row::default();
    Ok(Dialect::QUOTED_TSV.read(&mut ahead, width, &mut quoted).is_ok()
        && quoted.width() == width
        && (ahead.number == 1 || !quoted.cells().any(|cell| cell.contains('\t'))))
}
