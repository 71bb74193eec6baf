//! Turns one side's text into ids.

use ahash::AHashMap;
use mmt_dialogue::{Error, Result, Side};
use tokenizers::normalizers::Sequence;
use tokenizers::{Model, ModelWrapper, NormalizedString, Normalizer};

use super::punctuation;
use super::vocabulary::{Family, Role, UNKNOWN, Vocabulary};
use crate::sentencepiece::SPACE;

pub(super) struct Splitter {
    pub normalizer: Sequence,
    model: ModelWrapper,
    /// Holds only the tokens of text, so that a typed `</s>` stays text.
    ids: AHashMap<String, u32>,
    /// The token of each byte, if the vocabulary has them all.
    bytes: Option<Vec<u32>>,
    pub unknown: u32,
}

impl Splitter {
    pub fn new(vocabulary: &Vocabulary, side: Side) -> Result<Self, String> {
        let model = &vocabulary.models[vocabulary.model_of(side)];
        let with_role = |role| vocabulary.tokens_of(side).filter(move |(_, token)| token.1 == role);
        let ids: AHashMap<_, _> =
            with_role(Role::Text).map(|(id, token)| (token.0.clone(), id)).collect();
        let bytes: AHashMap<_, _> =
            with_role(Role::Byte).map(|(id, it)| (it.bytes(), id)).collect();
        let can_write = |character: char| {
            let piece = character.to_string();
            ids.contains_key(&piece) && model.pieces.iter().any(|(known, _)| *known == piece)
        };
        let first_steps = match (vocabulary.family, side) {
            (Family::Marian, Side::Source) => punctuation::for_source(),
            (Family::Marian, Side::Target) => punctuation::for_target(can_write),
            _ => Vec::new(),
        };
        Ok(Self {
            normalizer: Sequence::new([first_steps, model.normalizers()?].concat()),
            model: model.model().map_err(|cause| format!("damaged: {cause}"))?,
            bytes: (0..=u8::MAX).map(|byte| bytes.get(&[byte][..]).copied()).collect(),
            ids,
            unknown: vocabulary.id_of(UNKNOWN, side).ok_or(format!("has no token {UNKNOWN}"))?,
        })
    }

    pub fn id_of(&self, piece: &str) -> Option<u32> {
        self.ids.get(piece).copied()
    }

    /// Whether the model cuts text into this piece, which need not have a token.
    pub fn has_piece(&self, piece: &str) -> bool {
        self.model.token_to_id(piece).is_some()
    }

    /// Whether a character that has no token is spelt in bytes.
    pub fn has_bytes(&self) -> bool {
        self.bytes.is_some()
    }

    pub fn normalize(&self, text: &str) -> Result<String> {
        let mut text = NormalizedString::from(text);
        self.normalizer.normalize(&mut text).map_err(failed)?;
        Ok(text.get().to_owned())
    }

    pub fn encode(&self, normal: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for piece in self.cut(normal)? {
            match (self.id_of(piece), &self.bytes) {
                (Some(id), _) => ids.push(id),
                (None, Some(bytes)) => ids.extend(piece.bytes().map(|it| bytes[usize::from(it)])),
                (None, None) => ids.push(self.unknown),
            }
        }
        Ok(ids)
    }

    /// The pieces of a text that become `<unk>`.
    pub fn unknown_pieces(&self, text: &str) -> Result<Vec<String>> {
        let normal = self.normalize(text)?;
        let is_unknown = |piece: &&str| self.bytes.is_none() && self.id_of(piece).is_none();
        Ok(self.cut(&normal)?.into_iter().filter(is_unknown).map(String::from).collect())
    }

    /// No piece spans two words, and the model remembers the words that it has cut.
    fn cut<'a>(&self, mut normal: &'a str) -> Result<Vec<&'a str>> {
        let mut pieces = Vec::new();
        while !normal.is_empty() {
            let next = normal.char_indices().skip(1).find(|(_, character)| *character == SPACE);
            let word;
            (word, normal) = normal.split_at(next.map_or(normal.len(), |(at, _)| at));
            let tokens = self.model.tokenize(word).map_err(failed)?;
            pieces.extend(tokens.iter().map(|token| &word[token.offsets.0..token.offsets.1]));
        }
        Ok(pieces)
    }
}

fn failed(cause: tokenizers::Error) -> Error {
    Error::invalid(format_args!("the tokenizer failed: {cause}"))
}
