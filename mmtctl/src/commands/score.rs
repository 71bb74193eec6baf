//! `score`.

pub mod test_set;

use std::path::PathBuf;

use mmt_metrics::Settings;
use mmt_spec::{BleuTokenizer, Scores};

use self::test_set::{ReferenceArgs, TestSet};
use super::input::one_of;
use crate::failure::{Failure, Result};
use crate::terminal::{note, print, print_json};
use crate::{Global, view};

#[derive(clap::Args)]
pub struct Args {
    /// The translations: lines, or in --format if the file has the references' extension
    #[arg(long, value_name = "FILE")]
    hyp: PathBuf,
    #[command(flatten)]
    references: ReferenceArgs,
    #[command(flatten)]
    metrics: MetricArgs,
}

/// A job's `evaluate` has the same keys.
#[derive(Clone, Copy, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
pub struct MetricArgs {
    /// [default: zh for Chinese, else 13a]
    #[arg(long, value_name = "NAME")]
    #[arg(value_parser = one_of::<BleuTokenizer>(&["13a", "zh", "char", "none"]))]
    bleu_tokenizer: Option<BleuTokenizer>,
    /// Normalise the text for TER, as tercom's -N does
    #[arg(long)]
    ter_normalized: bool,
    /// Count differences of case in TER, as tercom's -s does
    #[arg(long)]
    ter_case_sensitive: bool,
}

impl MetricArgs {
    /// These choices, and `other`'s where they make none.
    pub fn or(self, other: Self) -> Self {
        Self {
            bleu_tokenizer: self.bleu_tokenizer.or(other.bleu_tokenizer),
            ter_normalized: self.ter_normalized || other.ter_normalized,
            ter_case_sensitive: self.ter_case_sensitive || other.ter_case_sensitive,
        }
    }

    pub fn settings(self, test: &TestSet) -> Settings {
        if test.language.is_none() && self.bleu_tokenizer.is_none() && looks_chinese(test.lines()) {
            note("warning: the references look Chinese; give --language zh for its tokenisers");
        }
        let mut settings = Settings::for_language(test.language.as_deref().unwrap_or_default());
        settings.bleu_tokenizer = self.bleu_tokenizer.unwrap_or(settings.bleu_tokenizer);
        settings.ter.normalized |= self.ter_normalized;
        settings.ter.case_sensitive |= self.ter_case_sensitive;
        settings
    }
}

fn looks_chinese(lines: &[String]) -> bool {
    let has_han = |line: &&String| line.contains(|c| ('\u{4e00}'..='\u{9fff}').contains(&c));
    lines.iter().filter(has_han).count() > lines.len() / 2
}

pub fn run(args: Args, global: &Global) -> Result {
    let test = args.references.require(Some(&args.hyp))?;
    let hypotheses = args.references.translations(&args.hyp, &test)?;
    let settings = args.metrics.settings(&test);
    let scores =
        mmt_metrics::score(&hypotheses, &test.sets(), &settings).map_err(Failure::input)?;
    if global.json {
        return print_json(&scores);
    }
    let Scores { bleu, chrf, ter, signatures, .. } = scores;
    let rows = [
        ("BLEU", bleu, signatures.bleu),
        ("chrF", chrf, signatures.chrf),
        ("TER", ter, signatures.ter),
    ];
    print(view::table(
        rows.map(|(name, value, signature)| [name.into(), format!("{value:8.4}"), signature]),
    ))
}
