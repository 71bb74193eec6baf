//! Systems side by side, as a table.

use std::ops::Range;

use mmt_evaluation::{Comparison, Figures};

use crate::table::{Cell, Table};

/// The table of these measures, with `notes` above its own.
pub fn comparison(
    comparison: &Comparison,
    measures: Range<usize>,
    mut notes: Vec<String>,
) -> Table {
    let has_seeds = comparison.entries.iter().any(|entry| entry.origins.len() > 1);
    let mut titles = vec!["System".to_owned()];
    titles.extend(has_seeds.then(|| "Runs".into()));
    titles.extend(comparison.measures[measures.clone()].iter().map(|measure| measure.title.into()));
    let rows = comparison.entries.iter().enumerate().map(|(index, entry)| {
        let mut row = vec![Cell::from(entry.name.clone())];
        row.extend(has_seeds.then(|| entry.origins.len().to_string().into()));
        row.extend(measures.clone().map(|measure| {
            cell(comparison.figures(measure, index), comparison.measures[measure].decimals)
        }));
        row
    });
    if has_seeds {
        notes.push("Several runs give their mean ± their standard deviation.".into());
    }
    if comparison.entries.len() > 1 {
        notes.push(comparison.legend());
    }
    Table { titles, rows: rows.collect(), notes }
}

fn cell(Figures { mean, spread, mark, is_best, .. }: Figures, decimals: usize) -> Cell {
    let spread = spread.map(|spread| format!(" ± {spread:.decimals$}")).unwrap_or_default();
    Cell { text: format!("{mean:.decimals$}{spread}{mark}"), is_bold: is_best }
}
