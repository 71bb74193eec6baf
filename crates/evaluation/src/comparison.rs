//! Systems side by side: the mean and spread over their seeds, and which gaps are significant.

use mmt_metrics::{Bootstrap, Estimate, Statistics};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// A result gets one mark for each of these levels that its p-value is under.
const LEVELS: [f64; 2] = [0.05, 0.01];

/// How the paired bootstrap tests the gaps between systems.
#[derive(Clone, Copy)]
pub struct Significance {
    pub against: Against,
    /// How many test sets are drawn.
    pub resamples: usize,
    pub seed: u64,
}

/// What each system is tested against.
#[derive(Clone, Copy)]
pub enum Against {
    First,
    /// The best of the other systems, by each measure.
    Best,
}

/// A column of the comparison.
pub struct Measure {
    /// Its name in JSON.
    pub key: String,
    pub title: &'static str,
    pub lower_is_better: bool,
    pub decimals: usize,
    /// How many cases it rests on, if that is not all segments.
    pub cases: Option<u64>,
}

/// A row of the comparison.
pub struct Entry {
    pub name: String,
    /// Where each run came from.
    pub origins: Vec<String>,
    /// They are indexed by run, and then by measure.
    pub statistics: Vec<Vec<Statistics>>,
    /// The references are shown and tested, but nothing is tested against them.
    pub is_system: bool,
}

pub struct Comparison {
    significance: Significance,
    pub measures: Vec<Measure>,
    pub entries: Vec<Entry>,
    /// They are indexed by measure, and then by entry.
    estimates: Vec<Vec<Estimate>>,
}

/// How one entry did by one measure.
#[derive(Serialize)]
pub struct Figures<'a> {
    pub mean: f64,
    /// The standard deviation of the runs, if there are several.
    pub spread: Option<f64>,
    pub runs: &'a [f64],
    /// The range of the middle 95% of the resampled scores.
    pub interval: [f64; 2],
    /// The name of the entry that it was tested against.
    pub baseline: Option<&'a str>,
    pub p_value: Option<f64>,
    /// It is `†` if the entry is significantly better and `▽` if worse, and doubled at p < 0.01.
    pub mark: String,
    /// Whether no system did better.
    #[serde(skip)]
    pub is_best: bool,
}

struct Verdict {
    baseline: usize,
    p_value: f64,
    is_better: bool,
}

impl Comparison {
    pub fn new(measures: Vec<Measure>, entries: Vec<Entry>, significance: Significance) -> Self {
        let bootstrap = Bootstrap { resamples: significance.resamples, seed: significance.seed };
        let estimate = |entry: &Entry, measure: usize| {
            bootstrap.estimate(&Vec::from_iter(entry.statistics.iter().map(|run| &run[measure])))
        };
        let estimates = (0..measures.len())
            .map(|measure| entries.iter().map(|entry| estimate(entry, measure)).collect())
            .collect();
        Self { significance, measures, entries, estimates }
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
        let baseline = match self.significance.against {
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

    /// Takes the index of a measure and of an entry.
    pub fn figures(&self, measure: usize, entry: usize) -> Figures<'_> {
        let (estimate, verdict) = (&self.estimates[measure][entry], self.verdict(measure, entry));
        let best = self.best(measure, None).map(|best| self.merit(measure, best));
        Figures {
            mean: estimate.mean(),
            spread: estimate.spread(),
            runs: &estimate.runs,
            interval: estimate.interval(),
            baseline: verdict.as_ref().map(|verdict| self.entries[verdict.baseline].name.as_str()),
            p_value: verdict.as_ref().map(|verdict| verdict.p_value),
            mark: verdict.as_ref().map(Verdict::mark).unwrap_or_default(),
            is_best: self.entries[entry].is_system && best == Some(self.merit(measure, entry)),
        }
    }

    /// A sentence that says what the marks mean.
    pub fn legend(&self) -> String {
        let Significance { against, resamples, seed } = self.significance;
        let baseline = match against {
            Against::First => &self.entries[0].name,
            Against::Best => "the best other system",
        };
        let [once, twice] = LEVELS;
        format!(
            "† better and ▽ worse than {baseline} at p < {once}, doubled at p < {twice} \
             (paired bootstrap, {resamples} resamples, seed {seed})."
        )
    }

    /// Adds the results to the JSON object `about`.
    pub fn json(&self, mut about: Value) -> Value {
        let systems = self.entries.iter().enumerate().map(|(index, entry)| {
            let scores: Map<_, _> = (self.measures.iter().enumerate())
                .map(|(measure, Measure { key, .. })| {
                    (key.clone(), json!(self.figures(measure, index)))
                })
                .collect();
            json!({"name": entry.name, "runs": entry.origins, "scores": scores})
        });
        let Significance { resamples, seed, .. } = self.significance;
        for Measure { key, cases, .. } in self.measures.iter().filter(|it| it.cases.is_some()) {
            about["cases"][key] = json!(cases);
        }
        about["bootstrap"] = json!({"resamples": resamples, "seed": seed});
        about["systems"] = systems.collect();
        about
    }
}

impl Verdict {
    fn mark(&self) -> String {
        let levels = LEVELS.iter().filter(|&&level| self.p_value < level).count();
        if self.is_better { "†" } else { "▽" }.repeat(levels)
    }
}
