//! Reads a small table that holds no dialogues, such as a glossary.

use std::path::Path;

use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::table::{Dialect, MAX_TITLE_ROWS, Row, SAMPLE_LINES};

/// Calls `each` with the line and the cells of a CSV or TSV file's header, and then of each row
/// below it that is not blank. All have as many cells as the header.
///
/// The header is the row near the top with the most cells that pass `is_heading`, which also tells
/// the delimiter. If no cell passes, nothing is called.
pub fn read_sheet(
    path: &Path,
    is_heading: impl Fn(&str) -> bool,
    mut each: impl FnMut(usize, Vec<String>) -> Result<()>,
) -> Result<()> {
    let mut lines = Lines::open(path, "utf-8")?;
    lines.must_be_unicode = true;
    let sample = lines.peek(SAMPLE_LINES)?.to_owned();
    let [commas, semicolons, _, bars] = Dialect::CSV;
    let mut best = None;
    let mut most = 0;
    // Tabs come first, so that a table of one column may have commas in its cells.
    for dialect in [Dialect::tsv(&sample), commas, semicolons, Dialect::QUOTED_TSV, bars] {
        for row in dialect.sample(&sample, 0).into_iter().flatten().take(MAX_TITLE_ROWS) {
            let headings = row.cells().filter(|cell| is_heading(cell.trim())).count();
            if headings > most {
                let is_alone = row.width() == 1 && !sample.contains('\t');
                let is_csv = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv"));
                let dialect = if is_alone && is_csv { Dialect::QUOTED_TSV } else { dialect };
                (most, best) = (headings, Some((dialect, row.line, row.width())));
            }
        }
    }
    let mut row = Row::default();
    while lines.advance_to_text()? {
        let Some((dialect, _, width)) = best.filter(|best| lines.number >= best.1) else {
            continue;
        };
        dialect.read(&mut lines, width, &mut row)?;
        if row.filled_width() > width {
            let problem = dialect.misfit(row.filled_width(), width, "the header");
            return Err(Error::at_line(&lines.file, row.line, problem));
        }
        if row.filled_width() > 0 {
            each(row.line, (0..width).map(|place| row.cell(place).trim().to_owned()).collect())?;
        }
    }
    Ok(())
}
