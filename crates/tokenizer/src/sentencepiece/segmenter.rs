//! One SentencePiece model, which normalises text and cuts it into pieces.

use prost::Message;
use tokenizers::models::unigram::Unigram;

use super::charsmap::Charsmap;

/// Stands for a space in pieces.
pub(super) const SPACE: char = '\u{2581}';

#[derive(Clone)]
pub(super) struct Segmenter {
    charsmap: Charsmap,
    unigram: Unigram,
}

impl Segmenter {
    /// Reads a `.spm` file.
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
        // No text holds a bare space by then, so that one can stand for an unknown piece.
        let normal = pieces.into_iter().filter(|piece| piece.kind() == NORMAL);
        let scored = normal.map(|piece| (piece.text().to_owned(), piece.score().into()));
        let vocabulary = [(" ".to_owned(), 0.0)].into_iter().chain(scored).collect();
        let unigram =
            Unigram::from(vocabulary, Some(0), false).map_err(|cause| cause.to_string())?;
        let charsmap = Charsmap::parse(normalizer.precompiled_charsmap())
            .ok_or("its normalisation rules are damaged; download it again")?;
        Ok(Self { charsmap, unigram })
    }

    /// A run of characters that it does not know is one piece.
    pub fn split(&self, text: &str) -> Vec<String> {
        let mut escaped = String::new();
        for word in self.charsmap.normalize(text).split(' ').filter(|word| !word.is_empty()) {
            escaped.push(SPACE);
            escaped.push_str(word);
        }
        self.unigram.encode(escaped.trim_end_matches(SPACE)).expect("it has an unknown piece")
    }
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
