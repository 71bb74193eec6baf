//! `compare`.

use mmt_metrics::{Score, Settings};
use serde_json::json;

use super::runs::{RunArgs, System};
use super::score::MetricArgs;
use super::score::test_set::TestSet;
use crate::Global;
use crate::comparison::{Comparison, Entry, Measure, SignificanceArgs};
use crate::failure::{Failure, Result};
use crate::table::TableArgs;
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    runs: RunArgs,
    #[command(flatten)]
    metrics: MetricArgs,
    #[command(flatten)]
    significance: SignificanceArgs,
    #[command(flatten)]
    style: TableArgs,
}

pub async fn run(args: Args, global: &Global) -> Result {
    let field = args.runs.load(global).await?;
    let settings = args.metrics.or(field.metrics).settings(&field.test);
    let scores = field.systems.iter().map(|system| score(system, &field.test, settings));
    let scores: Vec<_> = scores.collect::<Result<_>>()?;
    let [bleu, chrf, ter] = scores[0][0].each_ref().map(|score| score.signature.clone());

    let entries = field.systems.iter().zip(scores).map(|(system, runs)| Entry {
        name: system.name.clone(),
        origins: system.origins(),
        statistics: runs.into_iter().map(|run| run.map(|score| score.statistics).into()).collect(),
        is_system: true,
    });
    let measures = [("bleu", "BLEU↑", false), ("chrf", "chrF↑", false), ("ter", "TER↓", true)].map(
        |(key, title, lower_is_better)| Measure {
            key: key.into(),
            title,
            lower_is_better,
            decimals: 2,
        },
    );
    let columns = 0..measures.len();
    let comparison = Comparison::new(measures.into(), entries.collect(), &args.significance);
    if global.json {
        return print_json(&comparison.json(json!({
            "test": field.title,
            "segments": field.test.lines().len(),
            "signatures": {"bleu": bleu, "chrf": chrf, "ter": ter},
        })));
    }
    let mut table = comparison.table(columns, vec![field.description()]);
    table.notes.extend([format!("BLEU {bleu}"), format!("chrF {chrf}"), format!("TER {ter}")]);
    print(table.render(args.style.table))
}

/// BLEU, chrF and TER of each run.
fn score(system: &System, test: &TestSet, settings: Settings) -> Result<Vec<[Score; 3]>> {
    let references = test.sets();
    let runs = system.runs.iter();
    let scores = runs.map(|run| mmt_metrics::each_score(&run.translations, &references, &settings));
    scores.map(|scores| scores.map_err(Failure::input)).collect()
}
