//! `ratings read`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{array, fs, iter};

use mmt_metrics::fleiss_kappa;
use serde_json::{Map, Value, json};

use super::sheet::{self, CRITERIA};
use super::{KEY_VERSION, Key};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::table::{Cell, Table, TableArgs};
use crate::terminal::{print, print_json};
use crate::view::counted;

#[derive(clap::Args)]
pub struct Args {
    /// The file `key.json` that was written with the sheets
    key: PathBuf,
    /// Each rater's sheet, filled in
    #[arg(value_name = "SHEET", required = true)]
    sheets: Vec<PathBuf>,
    #[command(flatten)]
    style: TableArgs,
}

/// One for each criterion, if it is defined.
type Figures = [Option<f64>; CRITERIA.len()];

pub fn run(args: Args, global: &Global) -> Result {
    let key = read_key(&args.key)?;
    let (yeses, raters) = (count_yeses(&key, &args.sheets)?, args.sheets.len());
    let means = (0..key.systems.len()).map(|system| -> Figures {
        let own = key.rows.iter().zip(&yeses).filter(|(row, _)| row.systems.contains(&system));
        let ratings = own.clone().count() * raters;
        array::from_fn(|criterion| {
            let total: usize = own.clone().map(|(_, yeses)| yeses[criterion]).sum();
            (ratings > 0).then(|| total as f64 / ratings as f64)
        })
    });
    let kappa: Figures = array::from_fn(|criterion| {
        let votes = yeses.iter().map(|yeses| [yeses[criterion], raters - yeses[criterion]]);
        fleiss_kappa(&Vec::from_iter(votes))
    });
    let systems = key.systems.iter().map(String::as_str).zip(means);

    if global.json {
        let systems =
            systems.map(|(name, means)| json!({"name": name, "means": by_criterion(means)}));
        return print_json(&json!({
            "raters": raters,
            "translations": key.rows.len(),
            "systems": Value::from_iter(systems),
            "kappa": by_criterion(kappa),
        }));
    }
    let titles = ["System", "Coherence", "Speaker consistency", "Fluency"];
    let note = format!(
        "The share of yeses from {}, on {}.",
        counted(raters, "rater"),
        counted(key.rows.len(), "different translation")
    );
    let rows = systems.chain([("Fleiss' kappa", kappa)]).map(cells).collect();
    print(
        Table { titles: titles.map(Into::into).into(), rows, notes: vec![note] }
            .render(args.style.table),
    )
}

fn read_key(path: &Path) -> Result<Key> {
    let refuse = |cause: String| Failure::Input(format!("{}: {cause}", path.display()));
    let key = fs::read(path).and_then(|json| Ok(serde_json::from_slice::<Value>(&json)?));
    let key =
        key.map_err(|cause| refuse(format!("{cause}; give key.json first, then the sheets")))?;
    if key["version"] != KEY_VERSION {
        return Err(refuse(format!("its version is {}, and not {KEY_VERSION}", key["version"])));
    }
    serde_json::from_value(key).map_err(|cause| refuse(cause.to_string()))
}

/// For each row of the key and each criterion, how many raters said yes.
fn count_yeses(key: &Key, sheets: &[PathBuf]) -> Result<Vec<[usize; CRITERIA.len()]>> {
    let ids: Vec<_> = key.rows.iter().map(|row| row.id.as_str()).collect();
    let mut yeses = vec![[0; CRITERIA.len()]; ids.len()];
    let mut seen = HashSet::new();
    for path in sheets {
        if !seen.insert(path.canonicalize().unwrap_or(path.clone())) {
            return Err(Failure::Input(format!("{} is given twice", path.display())));
        }
        let answers = sheet::read(path, &ids)?.into_iter().flatten();
        yeses.iter_mut().flatten().zip(answers).for_each(|(count, yes)| *count += usize::from(yes));
    }
    Ok(yeses)
}

fn by_criterion(figures: Figures) -> Map<String, Value> {
    let keys = CRITERIA.iter().map(|(heading, _)| heading.replace(' ', "_"));
    keys.zip(figures.map(Value::from)).collect()
}

fn cells((name, figures): (&str, Figures)) -> Vec<Cell> {
    let figures = figures.map(|figure| figure.map_or("-".into(), |figure| format!("{figure:.3}")));
    iter::once(name.to_owned()).chain(figures).map(Cell::from).collect()
}
