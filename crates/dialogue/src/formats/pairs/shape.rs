//! What the first rows of a table of sentence pairs show about the whole.

use std::collections::HashSet;

use mmt_spec::{Columns, Format};

use super::Wanted;
use super::header::{self, Header};
use crate::formats::export::places;
use crate::table::{Dialect, MAX_TITLE_ROWS, Row, is_sentence, usual};

pub(super) struct Shape {
    pub dialect: Dialect,
    /// The lines before this one are the title and the header.
    pub first_line: usize,
    /// The columns of the two languages.
    pub places: [usize; 2],
    /// Whether a header has picked them by naming their languages.
    pub is_by_language: bool,
    /// The number of cells that a row usually has.
    pub width: usize,
    /// The same, without the blank cells that spreadsheets leave at the ends of rows.
    filled_width: usize,
    /// A row with fewer cells has lost one.
    least_width: usize,
    header: Vec<String>,
}

/// A line, and what is wrong with it.
type Refusal = (usize, String);

impl Shape {
    pub fn of(sample: &str, wanted: &Wanted) -> Result<Self, Refusal> {
        let dialects = match wanted.source.format {
            // A header in quotes shows that the file quotes its cells.
            Format::Tsv => vec![Dialect::tsv(sample), Dialect::QUOTED_TSV],
            format => vec![Dialect::guess(format, sample)],
        };
        let rows_in = |dialect: Dialect| {
            let width = usual(dialect.sample(sample, 0).iter().flatten().map(Row::width)).0;
            // Nothing below a broken row matters, since reading will stop there.
            Vec::from_iter(dialect.sample(sample, width).into_iter().map_while(|row| row))
        };
        for &dialect in &dialects {
            if let Some(shape) = Self::with_header(dialect, &rows_in(dialect), wanted)? {
                return Ok(shape);
            }
        }
        Self::without_header(dialects[0], &rows_in(dialects[0]), wanted)
    }

    fn with_header(
        dialect: Dialect,
        rows: &[Row],
        wanted: &Wanted,
    ) -> Result<Option<Self>, Refusal> {
        let first = rows.iter().position(|row| row.filled_cells() > 1).unwrap_or(0);
        for (index, row) in rows.iter().enumerate().take(MAX_TITLE_ROWS + 1).skip(first) {
            let header: Vec<String> = row.cells().map(|cell| cell.trim().into()).collect();
            let around = &rows[index.saturating_sub(1)..rows.len().min(index + 2)];
            let (places, is_by_language) = match header::read(&header, around, wanted) {
                Some(Header::Languages(places)) => (places, true),
                // Below the first row, only the two languages are proof of a header.
                Some(Header::Other(places)) if index == first => (places, false),
                Some(Header::Contradicts) if index == first => {
                    let [one, other] = wanted.languages;
                    let found: String = format!("{header:?}").chars().take(400).collect();
                    let cause = format!(
                        "the header reads {found}, and `columns` wants {one} and {other}; name \
                         the headers to take, as in `columns: {{text: A, translation: B}}`"
                    );
                    return Err((row.line, cause));
                }
                _ => continue,
            };
            let is_pair = |row: &Row| row.cells().filter(|cell| is_sentence(cell)).count() > 1;
            if rows[..index].iter().any(is_pair) {
                let cause = "this header stands below sentence pairs; move it to the top";
                return Err((row.line, cause.into()));
            }
            let is_csv = wanted.source.format == Format::Csv;
            let needed = places[0].max(places[1]) + 1;
            return Ok(Some(Self {
                dialect,
                first_line: row.next_line(),
                places,
                is_by_language,
                width: row.width(),
                filled_width: row.filled_width(),
                least_width: if is_csv { row.filled_width() } else { needed },
                header,
            }));
        }
        Ok(None)
    }

    fn without_header(dialect: Dialect, rows: &[Row], wanted: &Wanted) -> Result<Self, Refusal> {
        let (title, rows) = rows.split_at(title_rows(rows));
        let filled_width = usual(rows.iter().map(Row::filled_width)).0;
        let is_listed = wanted.width > 2;
        if let Some(first) = rows.first().filter(|_| !is_listed && filled_width > 2) {
            check_columns(rows, filled_width, wanted).map_err(|cause| (first.line, cause))?;
        }
        let width = usual(rows.iter().map(Row::width)).0;
        Ok(Self {
            dialect,
            first_line: title.last().map_or(0, Row::next_line),
            places: wanted.places,
            is_by_language: false,
            width: width.max(wanted.width),
            filled_width: filled_width.max(wanted.width),
            least_width: if filled_width > wanted.width {
                filled_width
            } else {
                wanted.places[1] + 1
            },
            header: Vec::new(),
        })
    }

    /// Whether the row is the header again, as where files were joined. The rows after it are read
    /// by the order that its cells now have.
    pub fn follow_header(&mut self, row: &Row) -> bool {
        if self.header.is_empty()
            || !row.cells().all(|cell| self.header.iter().any(|it| it == cell.trim()))
        {
            return false;
        }
        let find = |old: usize| row.cells().position(|cell| cell.trim() == self.header[old]);
        let [Some(first), Some(second)] = self.places.map(find) else { return false };
        self.places = [first, second];
        self.header = row.cells().map(|cell| cell.trim().into()).collect();
        true
    }

    /// The column that has this header or this number.
    pub fn place_of(&self, key: &str) -> Option<usize> {
        let numbered = || key.parse::<usize>().ok()?.checked_sub(1).filter(|&it| it < self.width);
        places(&self.header, key).first().copied().or_else(numbered)
    }

    /// A delimiter inside a sentence would pass for its end, so a row must be as wide as the rest.
    pub fn check(&self, row: &Row) -> Result<(), String> {
        let width = row.width();
        if self.dialect == Dialect::SHEET {
            return Ok(());
        } else if width == 1 {
            let mark = self.dialect.mark();
            let mark = mark.trim_start_matches("a ");
            return Err(format!("no {mark}; each row has a sentence and its translation"));
        }
        let is_wider = width > self.width && row.filled_width() > self.filled_width;
        if !is_wider && width >= self.least_width {
            return Ok(());
        }
        if !self.header.is_empty() {
            return Err(self.dialect.misfit(width, self.width, "the header"));
        }
        let skip = Columns::SKIP;
        Err(format!(
            "{}, and a column that only some rows have needs a `{skip}` in `columns`",
            self.dialect.misfit(width, self.width, "the others")
        ))
    }
}

/// How many rows at the top are a title: each has one cell that is no sentence, where most of the
/// rows below have both sides. In a file that awaits translation, no row is a title.
fn title_rows(rows: &[Row]) -> usize {
    let is_title = |row: &&Row| row.filled_cells() == 1 && !row.cells().any(|it| is_sentence(&it));
    let count = rows.iter().take(MAX_TITLE_ROWS).take_while(is_title).count();
    let complete = rows[count..].iter().filter(|row| row.filled_cells() > 1).count();
    if complete > 0 && 2 * complete > rows.len() - count {
        count
    } else {
        // Excel's note of the delimiter.
        usize::from(rows.first().is_some_and(|row| row.text.starts_with("sep=")))
    }
}

/// Refuses a file whose first two columns are not the text, and says how to pick the others.
fn check_columns(rows: &[Row], width: usize, wanted: &Wanted) -> Result<(), String> {
    let contents: Vec<_> = (0..width).map(|place| other_than_text(rows, place)).collect();
    let mut texts = (0..width).filter(|&place| contents[place].is_none());
    let Some((place, what)) = (0..2).find_map(|place| Some((place, contents[place]?))) else {
        return Ok(());
    };
    let Some((first, second)) = texts.next().zip(texts.next()) else { return Ok(()) };
    let mut columns = vec![Columns::SKIP; second + 1];
    [columns[first], columns[second]] = wanted.languages;
    Err(format!(
        "column {} holds {what}, and no sentences; to read columns {} and {}, write \
         `columns: [{}]` (or --columns {})",
        place + 1,
        first + 1,
        second + 1,
        columns.join(", "),
        columns.join(","),
    ))
}

/// What a column holds, if most of its cells are not text.
fn other_than_text(rows: &[Row], place: usize) -> Option<&'static str> {
    let cells: Vec<_> = rows.iter().map(|row| row.cell(place).trim().to_owned()).collect();
    let cells: Vec<_> = cells.iter().filter(|cell| !cell.is_empty()).collect();
    let are_most =
        |test: fn(&str) -> bool| 2 * cells.iter().filter(|cell| test(cell)).count() > cells.len();
    let different = cells.iter().collect::<HashSet<_>>().len();
    if cells.is_empty() {
        Some("nothing")
    } else if are_most(|cell| {
        is_one_word(cell) && (cell.contains("://") || cell.starts_with("www."))
    }) {
        Some("addresses")
    } else if are_most(|cell| has_digit(cell) && !cell.contains(char::is_alphabetic)) {
        Some("numbers")
    } else if are_most(|cell| is_one_word(cell) && has_digit(cell)) {
        Some("ids")
    } else if are_most(is_label) && 2 * different <= cells.len() {
        Some("labels")
    } else {
        None
    }
}

fn is_one_word(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_graphic())
}

fn has_digit(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
}

/// Whether it could name a language, a domain or a file.
fn is_label(cell: &str) -> bool {
    is_one_word(cell) && !is_sentence(cell)
}
