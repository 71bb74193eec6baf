//! From lines to rows of cells.
//!
//! The `csv` crate is of no use here: it lets a stray quote swallow the rows after it, in silence.

use crate::Result;
use crate::read::lines::{Lines, MAX_LINE_BYTES};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::read) struct Dialect {
    pub delimiter: char,
    /// Whether a cell may be in quotes, as in RFC 4180. If not, quotes are text.
    pub has_quotes: bool,
}

impl Dialect {
    pub const TSV: Self = Self { delimiter: '\t', has_quotes: false };
    /// A spreadsheet's choice follows its locale.
    pub const CSV: [Self; 4] = [Self::csv(','), Self::csv(';'), Self::csv('\t'), Self::csv('|')];

    const fn csv(delimiter: char) -> Self {
        Self { delimiter, has_quotes: true }
    }

    /// The cells of a row that is all on one line.
    pub fn split(self, line: &str) -> Option<Vec<String>> {
        let mut cells = Vec::new();
        (self.scan(line, false, &mut cells) == Ok(false)).then_some(cells)
    }

    /// The row that starts on the line last read, and may run on over more.
    pub fn row(self, lines: &mut Lines) -> Result<Vec<String>> {
        let (first, mut cells, mut is_open, mut bytes) = (lines.number, Vec::new(), false, 0);
        let cause = loop {
            match self.scan(lines.line(), is_open, &mut cells) {
                Ok(false) => return Ok(cells),
                Ok(true) => is_open = true,
                Err(StrayQuote) => {
                    break format!("has text after its end on line {}", lines.number);
                }
            }
            bytes += lines.line().len() + 1;
            if bytes > MAX_LINE_BYTES || !lines.advance()? {
                break "is never closed".to_owned();
            }
        };
        let remedy = "put the whole cell in quotes, and double each quote inside it";
        let message = format_args!("a cell that starts with a quote {cause}; {remedy}");
        Err(crate::Error::at_line(&lines.file, first, message))
    }

    /// Adds a line to `cells`. It takes and returns whether the last cell's quote is still open.
    fn scan(
        self,
        mut rest: &str,
        mut is_open: bool,
        cells: &mut Vec<String>,
    ) -> Result<bool, StrayQuote> {
        loop {
            let quoted = rest.trim_start_matches(' ').strip_prefix('"').filter(|_| self.has_quotes);
            let mut cell = String::new();
            if is_open {
                cell = cells.pop().unwrap_or_default() + "\n";
            }
            if let Some(inside) = if is_open { Some(rest) } else { quoted } {
                let Some(after) = unquote(inside, &mut cell) else {
                    cells.push(cell);
                    return Ok(true);
                };
                (rest, is_open) = (after.trim_start_matches(' '), false);
                if !(rest.is_empty() || rest.starts_with(self.delimiter)) {
                    return Err(StrayQuote);
                }
            }
            let end = rest.find(self.delimiter);
            cell.push_str(&rest[..end.unwrap_or(rest.len())]);
            cells.push(cell);
            let Some(end) = end else { return Ok(false) };
            rest = &rest[end + 1..];
        }
    }

    /// What to say of a row that is not as wide as its `model`.
    pub fn misfit(self, cells: usize, expected: usize, model: &str) -> String {
        let rule = match self.has_quotes {
            true => format!("a cell that holds {:?} or a line break needs quotes", self.delimiter),
            false => "in tsv, no cell holds a tab or a line break; csv allows both".to_owned(),
        };
        let plural = if cells == 1 { "" } else { "s" };
        format!("the row has {cells} cell{plural}, and {model} {expected}; {rule}")
    }

    /// A row as a line, without its end.
    pub fn join(self, cells: &[String]) -> String {
        let breaks = [self.delimiter, '\n', '\r'];
        let written = cells.iter().map(|cell| match self.has_quotes {
            true if cell.contains(breaks) || cell.contains('"') => {
                format!("\"{}\"", cell.replace('"', "\"\""))
            }
            true => cell.clone(),
            false => cell.replace([self.delimiter, '\n'], " "),
        });
        written.collect::<Vec<_>>().join(&self.delimiter.to_string())
    }
}

#[derive(PartialEq)]
struct StrayQuote;

/// Adds quoted text to `cell`, and returns what follows its closing quote, if it has one.
fn unquote<'a>(mut rest: &'a str, cell: &mut String) -> Option<&'a str> {
    while let Some((text, after)) = rest.split_once('"') {
        cell.push_str(text);
        let Some(more) = after.strip_prefix('"') else { return Some(after) };
        cell.push('"');
        rest = more;
    }
    cell.push_str(rest);
    None
}
