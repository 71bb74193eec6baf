//! `score`: the scores of one file of translations.

use std::path::PathBuf;

use mmt_evaluation::MetricOptions;
use mmt_spec::{BleuTokenizer, Scores};

use super::input::one_of;
use super::references::ReferenceArgs;
use crate::failure::Result;
use crate::terminal::{print, print_json};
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

#[derive(clap::Args)]
pub struct MetricArgs {
    /// How BLEU splits text [default: zh for Chinese, char for Japanese, Korean and Thai, else 13a]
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
    pub fn options(&self) -> MetricOptions {
        let &Self { bleu_tokenizer, ter_normalized, ter_case_sensitive } = self;
        MetricOptions { bleu_tokenizer, ter_normalized, ter_case_sensitive }
    }
}

pub fn run(args: Args, global: &Global) -> Result {
    let test = args.references.require(Some(&args.hyp))?;
    let translations = args.references.translations(&args.hyp, &test)?;
    let scores = mmt_evaluation::score(&translations, &test, args.metrics.options())?;
    if global.json {
        return print_json(&scores);
    }
    let Scores { bleu, chrf, ter, signatures, discourse, .. } = scores;
    let rows = [
        ("BLEU", bleu, signatures.bleu),
        ("chrF", chrf, signatures.chrf),
        ("TER", ter, signatures.ter),
    ];
    let rows = rows.into_iter().chain(view::choices(discourse));
    print(view::table(rows.map(|(name, value, how)| [name.into(), format!("{value:8.4}"), how])))
}
