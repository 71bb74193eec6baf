//! What users read. All but the live views are functions from records to text.

mod cluster;
mod job;
mod plan;
mod progress;
mod rows;
mod sweep;
#[cfg(test)]
mod tests;

use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};

pub use cluster::{jobs, workers};
pub use job::{status, summary, try_model};
pub use plan::plan;
pub use progress::{Progress, Screen};

use crate::terminal::one_line;

/// Lines up cells in columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0);
        let padded: Vec<_> =
            cells.map(|(cell, width)| pad_str(cell, width, Alignment::Left, None)).collect();
        padded.join("  ").trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// A table with a heading for each column.
pub fn titled<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    table(std::iter::once(titles.map(String::from)).chain(rows))
}

/// "1 worker", "2 workers".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The two largest units of a duration: "42s", "3m 5s", "2h 10m".
fn duration(time: Duration) -> String {
    let exact = humantime::format_duration(Duration::from_secs(time.as_secs())).to_string();
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}
