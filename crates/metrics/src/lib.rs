//! Corpus-level BLEU, chrF and TER of detokenised text, equal to those of sacreBLEU 2.x, with
//! their significance; dialogue coherence; and the agreement of raters.
//!
//! `references` holds one or more sets, each with a line for every hypothesis.
//!
//! ```
//! use mmt_metrics::{Settings, score};
//!
//! let references = [vec!["Ihr Paket kommt am Montag"]];
//! let scores = score(&["Ihr Paket kommt am Freitag"], &references, &Settings::for_language("de"))?;
//! assert_eq!(format!("{:.1} {:.1}", scores.bleu, scores.ter), "66.9 20.0");
//! assert_eq!(scores.signatures.bleu, "nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:2.6.0");
//! # Ok::<(), mmt_metrics::Error>(())
//! ```

mod bleu;
mod bootstrap;
mod chrf;
mod coherence;
mod error;
mod kappa;
mod ngrams;
mod segment;
mod settings;
mod statistics;
mod ter;
mod tokenize;
mod word2vec;

use mmt_spec::{BleuTokenizer, Scores, Signatures};

pub use bootstrap::{Bootstrap, Estimate};
pub use coherence::{Context, Embedding, Scale, WordVectors, coherence};
pub use error::Error;
pub use kappa::fleiss_kappa;
pub use segment::Score;
use segment::segments;
pub use settings::{Settings, TerOptions};
pub use statistics::Statistics;

/// Gives BLEU, chrF and TER, each with its signature.
pub fn score(
    hypotheses: &[impl AsRef<str>],
    references: &[Vec<impl AsRef<str>>],
    settings: &Settings,
) -> Result<Scores, Error> {
    let [bleu, chrf, ter] = each_score(hypotheses, references, settings)?;
    Ok(Scores {
        bleu: bleu.value,
        chrf: chrf.value,
        ter: ter.value,
        signatures: Signatures { bleu: bleu.signature, chrf: chrf.signature, ter: ter.signature },
        ..Scores::default()
    })
}

/// BLEU, chrF and TER, with the statistics that a [`Bootstrap`] resamples.
pub fn each_score(
    hypotheses: &[impl AsRef<str>],
    references: &[Vec<impl AsRef<str>>],
    settings: &Settings,
) -> Result<[Score; 3], Error> {
    let segments = segments(hypotheses, references)?;
    Ok([
        bleu::score(&segments, settings.bleu_tokenizer),
        chrf::score(&segments),
        ter::score(&segments, settings.ter),
    ])
}

pub fn bleu(
    hypotheses: &[impl AsRef<str>],
    references: &[Vec<impl AsRef<str>>],
    tokenizer: BleuTokenizer,
) -> Result<Score, Error> {
    Ok(bleu::score(&segments(hypotheses, references)?, tokenizer))
}

pub fn chrf(
    hypotheses: &[impl AsRef<str>],
    references: &[Vec<impl AsRef<str>>],
) -> Result<Score, Error> {
    Ok(chrf::score(&segments(hypotheses, references)?))
}

pub fn ter(
    hypotheses: &[impl AsRef<str>],
    references: &[Vec<impl AsRef<str>>],
    options: TerOptions,
) -> Result<Score, Error> {
    Ok(ter::score(&segments(hypotheses, references)?, options))
}
