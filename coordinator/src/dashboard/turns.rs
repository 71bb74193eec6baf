//! The turns of a test set, sorted so that the doubtful ones come first.

use axum::extract::{Path, RawQuery, State};
use mmt_evaluation::turn_table::{self, TurnRow};
use mmt_spec::files;
use serde::Deserialize;
use serde_json::json;
use tonic::Status;

use super::test_set::TestSet;
use super::{Reply, Shared, query};

const PAGE_TURNS: usize = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// The stage whose own `evaluate` is meant, and not the job's.
    #[serde(default)]
    stage: String,
    corpus: String,
    #[serde(default)]
    sort: Sort,
    /// Pages count from 0.
    #[serde(default)]
    page: usize,
}

/// The column whose lowest values come first.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Sort {
    #[default]
    Confidence,
    Chrf,
}

pub async fn show(State(dashboard): Shared, Path(id): Path<String>, text: RawQuery) -> Reply {
    let Choice { stage, corpus, sort, page } = query(text.0)?;
    let test = TestSet::find(&dashboard, &id, &stage, corpus).await?;
    let found = test.open(&dashboard, move |test| {
        let Some(table) = test.read_if_there(&files::turns(&test.corpus))? else { return Ok(None) };
        let mut rows = turn_table::from_csv(&table)?;
        let key = |row: &TurnRow| match sort {
            Sort::Confidence => f64::from(row.confidence),
            Sort::Chrf => row.chrf.unwrap_or_default(),
        };
        rows.sort_by(|a, b| key(a).total_cmp(&key(b)));
        let shown = rows.chunks(PAGE_TURNS).nth(page).unwrap_or_default();
        Ok(Some(json!({"pages": rows.len().div_ceil(PAGE_TURNS), "turns": shown})))
    });
    let lacking = || Status::not_found("this evaluation wrote no table of its turns");
    super::json(found.await?.ok_or_else(lacking)?)
}
