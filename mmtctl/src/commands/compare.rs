//! `compare`: the scores of several runs, with significance.

use clap::builder::RangedU64ValueParser;
use mmt_evaluation::{Against, Comparison, Significance};
use mmt_spec::Signatures;
use serde_json::json;

use super::runs::RunArgs;
use super::score::MetricArgs;
use crate::failure::{Failure, Result};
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
    /// Exit with 1 unless the second of two systems has a significantly higher BLEU
    #[arg(long)]
    require_better: bool,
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

pub async fn run(mut args: Args, global: &Global) -> Result {
    let runs = args.runs.load(global).await?;
    let metrics = args.metrics.options().or(runs.metrics);
    let (comparison, signatures) =
        mmt_evaluation::compare(&runs.systems, metrics, args.significance.options())?;
    let verdict = verdict(&comparison);
    if args.require_better && verdict.is_none() {
        return Err(Failure::input(
            "--require-better takes two systems: the old, and then the new",
        ));
    }
    let word = verdict.as_ref().map(|&(word, _)| word);
    if global.json {
        let segments = runs.systems.test.lines().len();
        let about = json!({"test": runs.title, "segments": segments, "signatures": signatures, "verdict": word});
        print_json(&comparison.json(about))?;
    } else {
        let columns = 0..comparison.measures.len();
        let notes = verdict.map(|(_, sentence)| sentence).into_iter().chain([runs.description()]);
        let mut table = view::comparison(&comparison, columns, notes.collect());
        let Signatures { bleu, chrf, ter } = signatures;
        table.notes.extend([format!("BLEU {bleu}"), format!("chrF {chrf}"), format!("TER {ter}")]);
        print(table.render(args.style.table))?;
    }
    if args.require_better && word != Some("better") { Err(Failure::Silent(1)) } else { Ok(()) }
}

/// How the second of two systems does against the first, by BLEU: in a word and in a sentence.
fn verdict(comparison: &Comparison) -> Option<(&'static str, String)> {
    let [old, new] = &comparison.entries[..] else { return None };
    let [before, after] = [0, 1].map(|entry| comparison.figures(0, entry));
    let gain = after.mean - before.mean;
    let (word, phrase) = match (after.mark.is_empty(), gain > 0.0) {
        (true, _) => ("undecided", "is not clearly better or worse than"),
        (false, true) => ("better", "beats"),
        (false, false) => ("worse", "is worse than"),
    };
    let (old, new, p_value) = (&old.name, &new.name, after.p_value?);
    Some((word, format!("{new} {phrase} {old}: {gain:+.2} BLEU, p = {p_value:.3}.")))
}
