//! A published vocabulary as plain data.

use std::ops::Range;

use mmt_dialogue::Side;
use mmt_spec::SpecialTokens;
use serde::{Deserialize, Serialize};

use crate::sentencepiece::{SPACE, SentencePiece};

pub(super) const UNKNOWN: &str = "<unk>";
pub(super) const END: &str = "</s>";

/// Whose conventions a published vocabulary follows, in its files and its language tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// T5, Flan-T5, mT5 and MADLAD-400.
    T5,
    /// M2M-100 and NLLB-200.
    M2m100,
    Mbart50,
    Marian,
}

impl Family {
    /// The language that `token` asks for, if it is one of the family's tags.
    pub(super) fn language_of(self, token: &str) -> Option<&str> {
        let between = |start, end| token.strip_prefix(start)?.strip_suffix(end);
        let with_suffix = |lengths| {
            let (code, suffix) = token.split_once('_')?;
            let is_tag = (code.len(), suffix.len()) == lengths
                && code.bytes().all(|letter| letter.is_ascii_lowercase())
                && suffix.starts_with(|letter: char| letter.is_ascii_uppercase());
            is_tag.then_some(code)
        };
        let language = match self {
            Self::T5 => between("<2", ">"),
            Self::M2m100 => between("__", "__").or(with_suffix((3, 4)).map(|_| token)),
            Self::Mbart50 => with_suffix((2, 2)),
            Self::Marian => between(">>", "<<"),
        };
        language.filter(|code| code.starts_with(|letter: char| letter.is_ascii_alphabetic()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Text,
    /// One byte of a character that has no piece, written like `<0xF0>`.
    Byte,
    /// Names a language.
    Tag,
    /// A special token, one that served in pre-training, or a row that no token uses.
    Control,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token(pub String, pub Role);

impl Token {
    /// Tells the role by the name, since published files do not mark it reliably.
    pub fn named(name: String, family: Family) -> Self {
        let role = if family.language_of(&name).is_some() {
            Role::Tag
        } else if byte_of(&name).is_some() {
            Role::Byte
        } else if ["", UNKNOWN, END, "<s>", "<pad>", "<mask>"].contains(&name.as_str())
            || name.trim_start_matches(SPACE).starts_with("<extra_id_")
        {
            Role::Control
        } else {
            Role::Text
        };
        Self(name, role)
    }

    /// Names a row of the model that no token has.
    pub fn unused(id: usize) -> Self {
        Self(format!("<unused_{id}>"), Role::Control)
    }

    pub fn bytes(&self) -> Box<[u8]> {
        match self.1 {
            Role::Text => self.0.replace(SPACE, " ").into_bytes().into(),
            Role::Byte => byte_of(&self.0).into_iter().collect(),
            Role::Tag | Role::Control => Box::default(),
        }
    }
}

fn byte_of(name: &str) -> Option<u8> {
    let digits = name.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(digits, 16).ok()
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    pub(super) family: Family,
    pub special_tokens: SpecialTokens,
    /// Where the source's tokens start, if it has its own. They follow the target's, so that one
    /// embedding serves both.
    pub(super) source_start: Option<usize>,
    /// A token's place is its id. The last two are `<sep>` and `[cls]`.
    pub(super) tokens: Vec<Token>,
    /// What cuts the source and the target into pieces. One model may serve both.
    pub(super) models: Vec<SentencePiece>,
}

impl Vocabulary {
    /// Builds the vocabulary that an earlier format stored. A token's place is its id.
    pub(super) fn of_marian(
        names: Vec<String>,
        special_tokens: SpecialTokens,
        models: [SentencePiece; 2],
    ) -> Self {
        let unk = names.iter().position(|name| name == UNKNOWN).map(|id| id as u32);
        let token = |(name, id): (String, u32)| match special_tokens.ids().contains(&id) {
            true => Token(name, Role::Control),
            false if name.is_empty() => Token::unused(id as usize),
            false => Token::named(name, Family::Marian),
        };
        Self {
            family: Family::Marian,
            special_tokens: SpecialTokens { unk, ..special_tokens },
            source_start: None,
            tokens: names.into_iter().zip(0..).map(token).collect(),
            models: models.into(),
        }
    }

    pub fn size(&self) -> usize {
        self.tokens.len()
    }

    /// The ids that a side's text can have.
    pub(super) fn ids(&self, side: Side) -> Range<usize> {
        let end = self.special_tokens.sep as usize;
        match side {
            Side::Source => self.source_start.unwrap_or(0)..end,
            Side::Target => 0..self.source_start.unwrap_or(end),
        }
    }

    pub(super) fn tokens_of(&self, side: Side) -> impl Iterator<Item = (u32, &Token)> {
        self.ids(side).map(|id| (id as u32, &self.tokens[id]))
    }

    pub(super) fn id_of(&self, name: &str, side: Side) -> Option<u32> {
        self.tokens_of(side).find(|(_, token)| token.0 == name).map(|(id, _)| id)
    }

    /// The place in `models` of the one that cuts a side's text.
    pub(super) fn model_of(&self, side: Side) -> usize {
        side.index().min(self.models.len() - 1)
    }

    pub fn source_end(&self) -> u32 {
        let own = self.source_start.and_then(|_| self.id_of(END, Side::Source));
        own.unwrap_or(self.special_tokens.eos)
    }

    /// Marian has no `<pad>`, and the conversion to `transformers` appends one.
    pub fn output_size(&self) -> usize {
        let end = self.ids(Side::Target).end;
        end - usize::from(self.special_tokens.pad as usize + 1 == end)
    }

    /// Refuses what the other methods could not rely on.
    pub(super) fn check(&self) -> Result<(), String> {
        let SpecialTokens { pad, bos, eos, sep, cls, unk } = self.special_tokens;
        let is_whole = [sep, cls].map(|id| self.size().checked_sub(id as usize))
            == [Some(2), Some(1)]
            && self.source_start.is_none_or(|start| start < sep as usize)
            && (1..=2).contains(&self.models.len());
        if !is_whole {
            return Err("damaged: its parts do not fit together".into());
        }
        if [pad, bos, eos].iter().any(|&id| !self.ids(Side::Target).contains(&(id as usize))) {
            return Err("the id of a special token lies beyond the vocabulary".into());
        }
        let lacks = |name| self.id_of(name, Side::Source).is_none();
        if unk.is_none() || unk != self.id_of(UNKNOWN, Side::Target) || lacks(UNKNOWN) {
            Err(format!("has no token {UNKNOWN}"))
        } else if self.source_start.is_some() && lacks(END) {
            Err(format!("has no token {END}"))
        } else {
            Ok(())
        }
    }
}
