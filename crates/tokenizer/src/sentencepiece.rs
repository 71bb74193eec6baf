//! A SentencePiece model as plain data, and as the parts of a `tokenizers` pipeline.

pub(crate) mod file;

use ahash::{AHashMap, AHashSet};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tokenizers::models::{bpe::BPE, unigram::Unigram};
use tokenizers::normalizers::replace::ReplacePattern;
use tokenizers::normalizers::{NFC, Prepend, Replace};
use tokenizers::{ModelWrapper, NormalizerWrapper};

use crate::charsmap;

/// Stands for a space in pieces.
pub(crate) const SPACE: char = '\u{2581}';

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Algorithm {
    /// Takes the pieces whose scores have the highest sum.
    Unigram,
    /// Keeps joining the two neighbours that make the piece with the highest score.
    Bpe,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SentencePiece {
    pub algorithm: Algorithm,
    /// Each piece has its score.
    pub pieces: Vec<(String, f64)>,
    /// The normalisation rules, in base 64.
    pub rules: Option<String>,
}

impl SentencePiece {
    pub fn rule_bytes(&self) -> Result<Option<Vec<u8>>, String> {
        let decode = |rules| BASE64_STANDARD.decode(rules).map_err(|_| charsmap::DAMAGED.into());
        self.rules.as_ref().map(decode).transpose()
    }

    /// Gives the steps that apply the model's rules and mark each word's start with [`SPACE`].
    pub fn normalizers(&self) -> Result<Vec<NormalizerWrapper>, String> {
        let mut steps = Vec::new();
        if let Some(rules) = self.rule_bytes()? {
            // When `Precompiled` replaces a character, it drops the combining marks after it. So a
            // control character parts them first, and NFC then composes them as the rules would.
            // Nothing may be put before a text's first character, or `tokenizers` panics.
            let (part, join) = (
                replace(r"(?!\A)(?=[\p{M}\u200c\u200d\uff9e\uff9f])", "\x01"),
                replace("\x01", ""),
            );
            steps.extend([NFC.into(), part, charsmap::parse(&rules)?.into(), join, NFC.into()]);
        } else {
            steps.push(replace(r"\s", " "));
        }
        steps.push(replace(&format!(r"\A +|[ {SPACE}]+\z"), ""));
        steps.extend([replace(" +", &SPACE.to_string()), Prepend::new(SPACE.into()).into()]);
        Ok(steps)
    }

    /// Gives the model that cuts a normalised word. A run of unknown characters is one piece.
    pub fn model(&self) -> tokenizers::Result<ModelWrapper> {
        // No text holds a bare space by then, so that one can stand for an unknown piece.
        let pieces = [(" ".to_owned(), 0.0)].into_iter().chain(self.pieces.iter().cloned());
        Ok(match self.algorithm {
            Algorithm::Unigram => Unigram::from(pieces.collect(), Some(0), false)?.into(),
            Algorithm::Bpe => {
                let ids: AHashMap<_, _> = pieces.map(|(piece, _)| piece).zip(0..).collect();
                let merges = self.merges().into_iter().map(|[a, b]| (a.into(), b.into())).collect();
                let builder = BPE::builder().vocab_and_merges(ids, merges);
                builder.unk_token(" ".into()).fuse_unk(true).build()?.into()
            }
        })
    }

    /// Lists every way to join two pieces into a third, with the best third first.
    pub fn merges(&self) -> Vec<[&str; 2]> {
        let known: AHashSet<_> = self.pieces.iter().map(|(piece, _)| piece.as_str()).collect();
        let mut ranked: Vec<_> = self.pieces.iter().collect();
        ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
        let halves = ranked.into_iter().flat_map(|(piece, _)| {
            piece.char_indices().skip(1).map(|(at, _)| [&piece[..at], &piece[at..]])
        });
        halves.filter(|halves| halves.iter().all(|half| known.contains(half))).collect()
    }

    /// The score of the least likely piece.
    pub fn lowest_score(&self) -> f64 {
        self.pieces.iter().map(|(_, score)| *score).fold(0.0, f64::min)
    }
}

/// Builds the step that replaces each match of a regular expression.
pub(crate) fn replace(pattern: &str, with: &str) -> NormalizerWrapper {
    Replace::new(ReplacePattern::Regex(pattern.into()), with).expect("a valid pattern").into()
}
