//! Systems side by side, as a table, and the choices that depend on context.

use std::ops::Range;

use mmt_evaluation::{Comparison, Figures};
use mmt_spec::{Choices, DiscourseScores};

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
    let cases = comparison.measures[measures.clone()]
        .iter()
        .filter_map(|measure| Some(format!("{} {}", measure.key, measure.cases?)));
    let cases: Vec<_> = cases.collect();
    if !cases.is_empty() {
        notes.push(format!("Percent right, where context decides. Cases: {}.", cases.join(", ")));
    }
    if has_seeds {
        notes.push("Several runs give their mean ± their standard deviation.".into());
    }
    if comparison.entries.len() > 1 {
        notes.push(comparison.legend());
    }
    Table { titles, rows: rows.collect(), notes }
}

/// The name of each kind of choice that has cases, its accuracy, and the counts behind that.
pub fn choices(
    scores: Option<DiscourseScores>,
) -> impl Iterator<Item = (&'static str, f64, String)> {
    let kinds = scores.into_iter().flat_map(|DiscourseScores { formality, pronouns, terms }| {
        [("Formality", formality), ("Pronouns", pronouns), ("Terms", terms)]
    });
    kinds.filter_map(|(name, choices)| {
        let Choices { accuracy, cases, right, wrong } = choices?;
        Some((name, accuracy, format!("{right} right and {wrong} wrong of {cases}")))
    })
}

fn cell(Figures { mean, spread, mark, is_best, .. }: Figures, decimals: usize) -> Cell {
    let spread = spread.map(|spread| format!(" ± {spread:.decimals$}")).unwrap_or_default();
    Cell { text: format!("{mean:.decimals$}{spread}{mark}"), is_bold: is_best }
}
