//! Systems side by side: the mean and spread over their seeds, and which gaps are significant.

use clap::builder::RangedU64ValueParser;
use mmt_metrics::{Bootstrap, Estimate, Statistics};
use serde_json::{Map, Value, json};

use crate::table::{Cell, Table};

/// A mark for each of these that the p-value is under.
const LEVELS: [f64; 2] = [0.05, 0.01];

#[derive(clap::Args)]
pub struct SignificanceArgs {
    /// What each system is tested against
    #[arg(long, value_enum, default_value_t = Against::First)]
    against: Against,
    /// How many test sets the bootstrap draws
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(100..=1_000_000))]
    resamples: usize,
    /// The seed of everything that is drawn at random
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Against {
    /// The first system
    First,
    /// The best of the others, by each measure
    Best,
}

pub struct Measure {
    /// Its name in JSON.
    pub key: String,
    pub title: &'static str,
    pub lower_is_better: bool,
    pub decimals: usize,
}

/// A row of the comparison.
pub struct Entry {
    pub name: String,
    /// Where each run came from.
    pub origins: Vec<String>,
    /// For each run, by measure.
    pub statistics: Vec<Vec<Statistics>>,
    /// The references are shown and tested, but nothing is tested against them.
    pub is_system: bool,
}

pub struct Comparison<'a> {
    args: &'a SignificanceArgs,
    measures: Vec<Measure>,
    entries: Vec<Entry>,
    /// For each measure, by entry.
    estimates: Vec<Vec<Estimate>>,
}

struct Verdict {
    baseline: usize,
    p_value: f64,
    is_better: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(measures: Vec<Measure>, entries: Vec<Entry>, args: &'a SignificanceArgs) -> Self {
        let bootstrap = Bootstrap { resamples: args.resamples, seed: args.seed };
        let estimate = |entry: &Entry, measure: usize| {
            bootstrap.estimate(&Vec::from_iter(entry.statistics.iter().map(|run| &run[measure])))
        };
        let estimates = (0..measures.len())
            .map(|measure| entries.iter().map(|entry| estimate(entry, measure)).collect())
            .collect();
        Self { args, measures, entries, estimates }
    }

    /// Higher is better, whatever the measure.
    fn merit(&self, measure: usize, entry: usize) -> f64 {
        let mean = self.estimates[measure][entry].mean();
        if self.measures[measure].lower_is_better { -mean } else { mean }
    }

    /// The best system but for `except`; the first of equals.
    fn best(&self, measure: usize, except: Option<usize>) -> Option<usize> {
        (0..self.entries.len())
            .filter(|&entry| self.entries[entry].is_system && Some(entry) != except)
            .min_by(|&a, &b| self.merit(measure, b).total_cmp(&self.merit(measure, a)))
    }

    fn verdict(&self, measure: usize, entry: usize) -> Option<Verdict> {
        let baseline = match self.args.against {
            Against::First => (entry > 0).then_some(0)?,
            Against::Best => self.best(measure, Some(entry))?,
        };
        let estimates = &self.estimates[measure];
        Some(Verdict {
            baseline,
            p_value: estimates[entry].p_value(&estimates[baseline]),
            is_better: self.merit(measure, entry) > self.merit(measure, baseline),
        })
    }

    /// The table of these measures, with `notes` above its own.
    pub fn table(&self, measures: std::ops::Range<usize>, mut notes: Vec<String>) -> Table {
        let has_seeds = self.entries.iter().any(|entry| entry.origins.len() > 1);
        let mut titles = vec!["System".to_owned()];
        titles.extend(has_seeds.then(|| "Runs".into()));
        titles.extend(self.measures[measures.clone()].iter().map(|measure| measure.title.into()));
        let rows = self.entries.iter().enumerate().map(|(index, entry)| {
            let mut row = vec![Cell::from(entry.name.clone())];
            row.extend(has_seeds.then(|| entry.origins.len().to_string().into()));
            row.extend(measures.clone().map(|measure| self.cell(measure, index)));
            row
        });
        if has_seeds {
            notes.push("Several runs give their mean ± their standard deviation.".into());
        }
        if self.entries.len() > 1 {
            notes.push(self.legend());
        }
        Table { titles, rows: rows.collect(), notes }
    }

    fn cell(&self, measure: usize, entry: usize) -> Cell {
        let (estimate, decimals) =
            (&self.estimates[measure][entry], self.measures[measure].decimals);
        let mut text = format!("{:.decimals$}", estimate.mean());
        if let Some(spread) = estimate.spread() {
            text += &format!(" ± {spread:.decimals$}");
        }
        text.extend(self.verdict(measure, entry).map(|verdict| verdict.mark()));
        let best = self.best(measure, None).map(|best| self.merit(measure, best));
        let is_bold = self.entries[entry].is_system && best == Some(self.merit(measure, entry));
        Cell { text, is_bold }
    }

    fn legend(&self) -> String {
        let baseline = match self.args.against {
            Against::First => &self.entries[0].name,
            Against::Best => "the best other system",
        };
        let ([once, twice], SignificanceArgs { resamples, seed, .. }) = (LEVELS, self.args);
        format!(
            "† better and ▽ worse than {baseline} at p < {once}, doubled at p < {twice} \
             (paired bootstrap, {resamples} resamples, seed {seed})."
        )
    }

    /// `about`, an object, with the results added.
    pub fn json(&self, mut about: Value) -> Value {
        let systems = self.entries.iter().enumerate().map(|(index, entry)| {
            let scores: Map<_, _> = (self.measures.iter().enumerate())
                .map(|(measure, Measure { key, .. })| (key.clone(), self.figures(measure, index)))
                .collect();
            json!({"name": entry.name, "runs": entry.origins, "scores": scores})
        });
        about["bootstrap"] = json!({"resamples": self.args.resamples, "seed": self.args.seed});
        about["systems"] = systems.collect();
        about
    }

    fn figures(&self, measure: usize, entry: usize) -> Value {
        let (estimate, verdict) = (&self.estimates[measure][entry], self.verdict(measure, entry));
        json!({
            "mean": estimate.mean(),
            "spread": estimate.spread(),
            "runs": estimate.runs,
            "interval": estimate.interval(),
            "baseline": verdict.as_ref().map(|verdict| &self.entries[verdict.baseline].name),
            "p_value": verdict.as_ref().map(|verdict| verdict.p_value),
            "mark": verdict.as_ref().map(Verdict::mark).unwrap_or_default(),
        })
    }
}

impl Verdict {
    fn mark(&self) -> String {
        let levels = LEVELS.iter().filter(|&&level| self.p_value < level).count();
        if self.is_better { "†" } else { "▽" }.repeat(levels)
    }
}
