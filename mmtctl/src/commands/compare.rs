//! `compare`: the scores of several runs, with significance.

use clap::builder::RangedU64ValueParser;
use mmt_evaluation::{Against, Significance};
use mmt_spec::Signatures;
use serde_json::json;

use super::runs::RunArgs;
use super::score::MetricArgs;
use crate::failure::Result;
use crate::table::TableArgs;
use crate::terminal::{print, print_json};
use crate::{Global, view};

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

#[derive(clap::Args)]
pub struct SignificanceArgs {
    /// What each system is tested against
    #[arg(long, value_enum, default_value_t = Baseline::First)]
    against: Baseline,
    /// How many test sets the bootstrap draws
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(100..=1_000_000))]
    resamples: usize,
    /// The seed of everything that is drawn at random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Baseline {
    /// The first system
    First,
    /// The best of the others, by each measure
    Best,
}

impl SignificanceArgs {
    pub fn options(&self) -> Significance {
        let against = match self.against {
            Baseline::First => Against::First,
            Baseline::Best => Against::Best,
        };
        Significance { against, resamples: self.resamples, seed: self.seed }
    }
}

pub async fn run(args: Args, global: &Global) -> Result {
    let runs = args.runs.load(global).await?;
    let metrics = args.metrics.options().or(runs.metrics);
    let (comparison, signatures) =
        mmt_evaluation::compare(&runs.systems, metrics, args.significance.options())?;
    if global.json {
        let segments = runs.systems.test.lines().len();
        let about = json!({"test": runs.title, "segments": segments, "signatures": signatures});
        return print_json(&comparison.json(about));
    }
    let columns = 0..comparison.measures.len();
    let mut table = view::comparison(&comparison, columns, vec![runs.description()]);
    let Signatures { bleu, chrf, ter } = signatures;
    table.notes.extend([format!("BLEU {bleu}"), format!("chrF {chrf}"), format!("TER {ter}")]);
    print(table.render(args.style.table))
}
