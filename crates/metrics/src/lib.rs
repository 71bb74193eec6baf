//! Corpus-level BLEU, chrF and TER of detokenised text, equal to those of sacreBLEU 2.x, with
//! their significance; dialogue coherence; and the agreement of raters.
//!
//! `references` holds one or more sets, each with a line for every hypothesis.

mod bleu;
mod bootstrap;
mod chrf;
mod coherence;
mod kappa;
mod ngrams;
mod statistics;
mod ter;
mod tokenize;
mod word2vec;

use mmt_spec::{BleuTokenizer, Evaluate, Scores, Signatures};

pub use bootstrap::{Bootstrap, Estimate};
pub use coherence::{Context, Embedding, Scale, WordVectors, coherence};
pub use kappa::fleiss_kappa;
pub use statistics::Statistics;

/// The sacreBLEU release whose results these are, as signatures name it.
const SACREBLEU_VERSION: &str = "2.6.0";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is nothing to score")]
    NoHypotheses,
    #[error("there are no references to score against")]
    NoReferences,
    /// `set` counts from 1.
    #[error("there are {hypotheses} translations, but {lines} lines in reference {set}")]
    Unequal { hypotheses: usize, set: usize, lines: usize },
    #[error("no word occurs {} times, which a word vector needs", word2vec::MIN_COUNT)]
    NoWords,
}

/// A value on the scale of 0 to 100, and its settings in sacreBLEU's notation.
#[derive(Clone, Debug)]
pub struct Score {
    pub value: f64,
    pub signature: String,
    pub statistics: Statistics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub bleu_tokenizer: BleuTokenizer,
    pub ter: TerOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TerOptions {
    /// Splits punctuation from words, as tercom's `-N`.
    pub normalized: bool,
    /// As tercom's `-s`.
    pub case_sensitive: bool,
    /// Splits CJK text into characters. It has no effect without `normalized`.
    pub asian: bool,
}

impl Settings {
    /// sacreBLEU's defaults, except that Chinese, having no spaces, is split into characters.
    pub fn for_language(target: &str) -> Self {
        let bleu_tokenizer = BleuTokenizer::of(target);
        let chinese = bleu_tokenizer == BleuTokenizer::Zh;
        Self {
            bleu_tokenizer,
            ter: TerOptions { normalized: chinese, case_sensitive: false, asian: chinese },
        }
    }

    /// Those of the target language, with a job's choices applied.
    pub fn for_evaluation(evaluate: &Evaluate, target: &str) -> Self {
        let Self { bleu_tokenizer, ter } = Self::for_language(target);
        Self {
            bleu_tokenizer: evaluate.bleu_tokenizer.unwrap_or(bleu_tokenizer),
            ter: TerOptions {
                normalized: evaluate.ter_normalized || ter.normalized,
                case_sensitive: evaluate.ter_case_sensitive,
                asian: ter.asian,
            },
        }
    }
}

/// All three metrics.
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

struct Segment<'a> {
    hypothesis: &'a str,
    /// Never empty.
    references: Vec<&'a str>,
}

impl Segment<'_> {
    /// The hypothesis, then the references.
    fn texts(&self) -> impl Iterator<Item = &str> {
        [self.hypothesis].into_iter().chain(self.references.iter().copied())
    }
}

/// Never empty.
fn segments<'a>(
    hypotheses: &'a [impl AsRef<str>],
    references: &'a [Vec<impl AsRef<str>>],
) -> Result<Vec<Segment<'a>>, Error> {
    if references.is_empty() {
        return Err(Error::NoReferences);
    }
    if let Some((set, lines)) = (1..).zip(references).find(|(_, set)| set.len() != hypotheses.len())
    {
        return Err(Error::Unequal { hypotheses: hypotheses.len(), set, lines: lines.len() });
    }
    if hypotheses.is_empty() {
        return Err(Error::NoHypotheses);
    }
    let segment = |line: usize| Segment {
        hypothesis: hypotheses[line].as_ref(),
        references: references.iter().map(|set| set[line].as_ref()).collect(),
    };
    Ok((0..hypotheses.len()).map(segment).collect())
}

impl Score {
    fn new(statistics: Statistics, segments: &[Segment], settings: &str) -> Self {
        let sets = segments[0].references.len();
        let signature = format!("nrefs:{sets}|{settings}|version:{SACREBLEU_VERSION}");
        Self { value: statistics.value(), signature, statistics }
    }
}
