//! Turns a SentencePiece model's file into the parts of a `tokenizers` pipeline.

use prost::Message;
use tokenizers::NormalizerWrapper;
use tokenizers::models::unigram::Unigram;
use tokenizers::normalizers::replace::ReplacePattern;
use tokenizers::normalizers::{NFC, Precompiled, Prepend, Replace};

use crate::charsmap;

/// Stands for a space in pieces.
pub(crate) const SPACE: char = '\u{2581}';

/// What a `.spm` file says.
pub(crate) struct SentencePiece {
    /// Each piece has its log-probability.
    pub pieces: Vec<(String, f64)>,
    rules: Option<Precompiled>,
}

impl SentencePiece {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let model = ModelProto::decode(bytes).ok().filter(|model| !model.pieces.is_empty());
        let ModelProto { pieces, trainer, normalizer } =
            model.ok_or("damaged, or not a SentencePiece model; download it again")?;
        let (trainer, normalizer) = (trainer.unwrap_or_default(), normalizer.unwrap_or_default());
        let unsupported = [
            (trainer.model_type() != UNIGRAM, "a model_type other than unigram"),
            (trainer.byte_fallback(), "byte_fallback"),
            (trainer.treat_whitespace_as_suffix(), "treat_whitespace_as_suffix"),
            (pieces.iter().any(|piece| piece.kind() == USER_DEFINED), "user_defined_symbols"),
            (!normalizer.add_dummy_prefix(), "add_dummy_prefix=false"),
            (!normalizer.remove_extra_whitespaces(), "remove_extra_whitespaces=false"),
            (!normalizer.escape_whitespaces(), "escape_whitespaces=false"),
        ];
        if let Some((_, option)) = unsupported.into_iter().find(|(is_set, _)| *is_set) {
            return Err(format!("was trained with {option}, which mmt does not support"));
        }
        let normal = pieces.into_iter().filter(|piece| piece.kind() == NORMAL);
        let pieces: Vec<(String, f64)> =
            normal.map(|piece| (piece.text().to_owned(), piece.score().into())).collect();
        if !pieces.iter().all(|(_, score)| score.is_finite()) {
            return Err("damaged: a piece's score is not finite; download it again".into());
        }
        let rules = Some(normalizer.precompiled_charsmap()).filter(|rules| !rules.is_empty());
        Ok(Self { pieces, rules: rules.map(charsmap::parse).transpose()? })
    }

    /// Gives the steps that apply the model's rules and mark each word's start with [`SPACE`].
    pub fn normalizers(&self) -> Vec<NormalizerWrapper> {
        let mut steps = Vec::new();
        if let Some(rules) = &self.rules {
            // When `Precompiled` replaces a character, it drops the combining marks after it. So a
            // control character parts them first, and NFC then composes them as the rules would.
            // Nothing may be put before a text's first character, or `tokenizers` panics.
            let (part, join) = (
                replace(r"(?!\A)(?=[\p{M}\u200c\u200d\uff9e\uff9f])", "\x01"),
                replace("\x01", ""),
            );
            steps.extend([NFC.into(), part, rules.clone().into(), join, NFC.into()]);
        }
        steps.push(replace(&format!(r"\A +|[ {SPACE}]+\z"), ""));
        steps.extend([replace(" +", &SPACE.to_string()), Prepend::new(SPACE.into()).into()]);
        steps
    }

    /// Gives the model that cuts normalised text. A run of unknown characters is one piece.
    pub fn unigram(&self) -> Unigram {
        // No text holds a bare space by then, so that one can stand for an unknown piece.
        let pieces = [(" ".to_owned(), 0.0)].into_iter().chain(self.pieces.iter().cloned());
        Unigram::from(pieces.collect(), Some(0), false).expect("the unknown piece is in the list")
    }
}

/// Builds the step that replaces each match of a regular expression.
pub(crate) fn replace(pattern: &str, with: &str) -> NormalizerWrapper {
    Replace::new(ReplacePattern::Regex(pattern.into()), with).expect("a valid pattern").into()
}

// What follows is the part of `sentencepiece_model.proto` that decides how text is cut.

const UNIGRAM: i32 = 1;
const NORMAL: i32 = 1;
const USER_DEFINED: i32 = 4;

#[derive(Message)]
struct ModelProto {
    #[prost(message, repeated, tag = 1)]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = 2)]
    trainer: Option<TrainerSpec>,
    #[prost(message, optional, tag = 3)]
    normalizer: Option<NormalizerSpec>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, optional, tag = 1)]
    text: Option<String>,
    #[prost(float, optional, tag = 2)]
    score: Option<f32>,
    #[prost(int32, optional, tag = 3, default = 1)]
    kind: Option<i32>,
}

#[derive(Message)]
struct TrainerSpec {
    #[prost(int32, optional, tag = 3, default = 1)]
    model_type: Option<i32>,
    #[prost(bool, optional, tag = 24)]
    treat_whitespace_as_suffix: Option<bool>,
    #[prost(bool, optional, tag = 35)]
    byte_fallback: Option<bool>,
}

#[derive(Message)]
struct NormalizerSpec {
    #[prost(bytes = "vec", optional, tag = 2)]
    precompiled_charsmap: Option<Vec<u8>>,
    #[prost(bool, optional, tag = 3, default = true)]
    add_dummy_prefix: Option<bool>,
    #[prost(bool, optional, tag = 4, default = true)]
    remove_extra_whitespaces: Option<bool>,
    #[prost(bool, optional, tag = 5, default = true)]
    escape_whitespaces: Option<bool>,
}
