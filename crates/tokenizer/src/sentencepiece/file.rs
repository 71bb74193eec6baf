//! SentencePiece's own file, which is called `.spm` or `.model`.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;

use super::{Algorithm, SentencePiece};
use crate::charsmap;

/// Gives the model, and the names of all of the file's pieces in the order of their ids. Those
/// include the ones that no text is cut into, such as `<unk>`.
pub(crate) fn parse(bytes: &[u8]) -> Result<(SentencePiece, Vec<String>), String> {
    let model = ModelProto::decode(bytes).ok().filter(|model| !model.pieces.is_empty());
    let ModelProto { pieces, trainer, normalizer } =
        model.ok_or("damaged, or not a SentencePiece model; download it again")?;
    let (trainer, normalizer) = (trainer.unwrap_or_default(), normalizer.unwrap_or_default());
    let unsupported = [
        (![UNIGRAM, BPE].contains(&trainer.model_type()), "a model_type other than unigram or bpe"),
        (trainer.treat_whitespace_as_suffix(), "treat_whitespace_as_suffix"),
        (!normalizer.add_dummy_prefix(), "add_dummy_prefix=false"),
        (!normalizer.escape_whitespaces(), "escape_whitespaces=false"),
    ];
    if let Some((_, option)) = unsupported.into_iter().find(|(is_set, _)| *is_set) {
        return Err(format!("was trained with {option}, which mmt does not support"));
    }
    if !pieces.iter().all(|piece| piece.score().is_finite()) {
        return Err("damaged: a piece's score is not finite; download it again".into());
    }
    let rules = Some(normalizer.precompiled_charsmap()).filter(|rules| !rules.is_empty());
    rules.map(charsmap::parse).transpose()?;
    let of_text = pieces.iter().filter(|piece| [NORMAL, USER_DEFINED].contains(&piece.kind()));
    let model = SentencePiece {
        algorithm: if trainer.model_type() == BPE { Algorithm::Bpe } else { Algorithm::Unigram },
        pieces: of_text.map(|piece| (piece.text().to_owned(), piece.score().into())).collect(),
        rules: rules.map(|rules| BASE64_STANDARD.encode(rules)),
    };
    Ok((model, pieces.into_iter().map(|piece| piece.text.unwrap_or_default()).collect()))
}

/// Gives a file that cuts text as `model` does. Its ids are not those of any vocabulary.
pub(crate) fn write(model: &SentencePiece, has_bytes: bool) -> Vec<u8> {
    let piece = |text, score: f64, kind| Piece {
        text: Some(text),
        score: Some(score as f32),
        kind: Some(kind),
    };
    let mut pieces = vec![piece("<unk>".to_owned(), 0.0, UNKNOWN)];
    if has_bytes {
        pieces.extend((0..=u8::MAX).map(|byte| piece(format!("<0x{byte:02X}>"), 0.0, BYTE)));
    }
    pieces.extend(model.pieces.iter().map(|(text, score)| piece(text.clone(), *score, NORMAL)));
    let trainer = TrainerSpec {
        model_type: Some(if model.algorithm == Algorithm::Bpe { BPE } else { UNIGRAM }),
        byte_fallback: Some(has_bytes),
        ..TrainerSpec::default()
    };
    let precompiled_charsmap = model.rule_bytes().expect("a model in use has sound rules");
    let normalizer = NormalizerSpec { precompiled_charsmap, ..NormalizerSpec::default() };
    ModelProto { pieces, trainer: Some(trainer), normalizer: Some(normalizer) }.encode_to_vec()
}

// What follows is the part of `sentencepiece_model.proto` that decides how text is cut.

const UNIGRAM: i32 = 1;
const BPE: i32 = 2;
const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
const USER_DEFINED: i32 = 4;
const BYTE: i32 = 6;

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
    #[prost(bool, optional, tag = 5, default = true)]
    escape_whitespaces: Option<bool>,
}
