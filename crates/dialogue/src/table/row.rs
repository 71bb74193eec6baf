//! One row of a table.

use std::{borrow::Cow, ops::Range};

/// What stands for a line break in a workbook's cell, so that a row stays one line.
pub(crate) const SHEET_LINE_BREAK: char = '\u{1e}';

/// A row as the file has it, and where its cells are.
#[derive(Default)]
pub(crate) struct Row {
    /// The line on which it starts.
    pub line: usize,
    /// All of it but the last line end.
    pub text: String,
    pub(super) cells: Vec<Cell>,
    /// Whether it comes from a workbook.
    pub(super) is_of_sheet: bool,
}

pub(super) struct Cell {
    pub span: Range<usize>,
    pub is_quoted: bool,
}

impl Row {
    /// A row of cells that come from elsewhere than a table.
    pub fn of<'a>(line: usize, cells: impl Iterator<Item = &'a str>) -> Self {
        let mut row = Self { line, ..Self::default() };
        for cell in cells {
            let start = row.text.len();
            row.text.push_str(cell);
            row.cells.push(Cell { span: start..row.text.len(), is_quoted: false });
        }
        row
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without the blank cells at the end. It is 0 for a blank row.
    pub fn filled_width(&self) -> usize {
        (1..=self.width()).rfind(|width| !self.cell(width - 1).trim().is_empty()).unwrap_or(0)
    }

    pub fn filled_cells(&self) -> usize {
        self.cells().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// The line after its last.
    pub fn next_line(&self) -> usize {
        self.line + self.text.matches('\n').count() + 1
    }

    /// What a cell says. Beyond the end of the row, all cells are empty.
    pub fn cell(&self, place: usize) -> Cow<'_, str> {
        let Some(Cell { span, is_quoted }) = self.cells.get(place) else { return "".into() };
        let written = &self.text[span.clone()];
        if self.is_of_sheet {
            return written.replace(SHEET_LINE_BREAK, "\n").into();
        } else if !is_quoted {
            return written.into();
        }
        let quoted = written.trim_matches(' ');
        quoted[1..quoted.len() - 1].replace("\"\"", "\"").replace("\r\n", "\n").into()
    }

    pub fn cells(&self) -> impl Iterator<Item = Cow<'_, str>> {
        (0..self.width()).map(|place| self.cell(place))
    }

    /// Where a cell stands in `text`, with its quotes.
    pub fn span(&self, place: usize) -> Option<Range<usize>> {
        self.cells.get(place).map(|cell| cell.span.clone())
    }

    pub(super) fn start(&mut self, number: usize, line: &str) {
        self.line = number;
        line.clone_into(&mut self.text);
        self.cells.clear();
    }
}
