//! How text is split for BLEU and TER, which follows from how its language is written.

use mmt_language::Writing;
use mmt_spec::{BleuTokenizer, Evaluate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub bleu_tokenizer: BleuTokenizer,
    pub ter: TerOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TerOptions {
    /// Splits punctuation from words, as tercom's `-N` does.
    pub normalized: bool,
    /// Counts a difference of case as an edit, as tercom's `-s` does.
    pub case_sensitive: bool,
    /// Splits off Chinese characters. It has no effect without `normalized`.
    pub asian: bool,
    /// Takes each character for a word. sacreBLEU has no such option, so the signature says
    /// `tok:char`. The score is sacreBLEU's for the same text with a space between its characters.
    pub by_character: bool,
}

impl Settings {
    /// sacreBLEU's defaults, unless spaces do not separate the words of `target`. Any spelling of
    /// the language will do.
    pub fn for_language(target: &str) -> Self {
        Self::for_writing(mmt_language::writing(target))
    }

    /// The settings of every language that is written in this way.
    pub fn for_writing(writing: Writing) -> Self {
        let plain = TerOptions::default();
        let ter = match writing {
            Writing::Spaced => plain,
            Writing::Chinese | Writing::Japanese => {
                TerOptions { normalized: true, asian: true, ..plain }
            }
            // tercom's support for Asian text leaves these scripts unsplit.
            Writing::Korean | Writing::Unspaced => TerOptions { by_character: true, ..plain },
        };
        Self { bleu_tokenizer: writing.into(), ter }
    }

    /// The settings of the target language, with a job's choices applied.
    pub fn for_evaluation(evaluate: &Evaluate, target: &str) -> Self {
        let Self { bleu_tokenizer, ter } = Self::for_language(target);
        Self {
            bleu_tokenizer: evaluate.bleu_tokenizer.unwrap_or(bleu_tokenizer),
            ter: TerOptions {
                normalized: evaluate.ter_normalized || ter.normalized,
                case_sensitive: evaluate.ter_case_sensitive,
                ..ter
            },
        }
    }
}
