//! What users read. All but the live views are functions from records to text.

mod cluster;
mod comparison;
mod job;
mod plan;
mod progress;
mod rows;
mod sweep;
#[cfg(test)]
mod tests;

use std::time::Duration;

use console::measure_text_width;

pub use cluster::{jobs, workers};
pub use comparison::{choices, comparison};
pub use job::{status, summary, try_model};
pub use plan::plan;
pub use progress::{Progress, Screen, bytes_bar};

use crate::terminal::one_line;

/// The number of spaces between two columns.
const GAP: usize = 2;

/// Lines up cells in columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(measured)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].1).max().unwrap_or(0));
    let spaces = " ".repeat(widths.iter().max().unwrap_or(&0) + GAP);
    let mut text = String::new();
    for row in &rows {
        for ((cell, taken), width) in row.iter().zip(widths).filter(|(_, width)| *width > 0) {
            text += cell;
            text += &spaces[..width - taken + GAP];
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text.pop();
    text
}

/// A cell on one line, and its width. The list of jobs has very many, nearly all plain.
fn measured(cell: String) -> (String, usize) {
    let is_plain = cell.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let cell = if is_plain { cell } else { one_line(&cell) };
    let width = if is_plain { cell.len() } else { measure_text_width(&cell) };
    (cell, width)
}

/// A table with a heading for each column. A column that no row fills is left out.
pub fn titled<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = rows.collect();
    let is_used = |column: usize| rows.is_empty() || rows.iter().any(|row| !row[column].is_empty());
    let titles = std::array::from_fn(|at| if is_used(at) { titles[at] } else { "" }.into());
    table(std::iter::once(titles).chain(rows))
}

/// A count and its noun, as in "1 worker" and "2 workers".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The two largest units of a duration: "42s", "3m 5s", "2h 10m".
fn duration(time: Duration) -> String {
    let mut text = humantime::format_duration(Duration::from_secs(time.as_secs())).to_string();
    text.truncate(text.match_indices(' ').nth(1).map_or(text.len(), |(end, _)| end));
    text
}
