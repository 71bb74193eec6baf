//! A model's vocabulary, as its `tokenizer.json` holds it.

use std::{fs, path::Path, sync::OnceLock};

use mmt_dialogue::{Error, Result, Side};
use mmt_spec::SpecialTokens;
use sha2::{Digest, Sha256};

use crate::{Bpe, MarianTokenizer, charsmap};

/// No text encodes to a special token.
#[derive(Clone)]
pub struct Tokenizer {
    kind: Kind,
    digest: OnceLock<String>,
}

#[derive(Clone)]
enum Kind {
    Learnt(Box<Bpe>),
    Imported(Box<MarianTokenizer>),
}

impl From<Bpe> for Tokenizer {
    fn from(bpe: Bpe) -> Self {
        Self { kind: Kind::Learnt(bpe.into()), digest: OnceLock::new() }
    }
}

impl From<MarianTokenizer> for Tokenizer {
    fn from(marian: MarianTokenizer) -> Self {
        Self { kind: Kind::Imported(marian.into()), digest: OnceLock::new() }
    }
}

impl Tokenizer {
    /// Learns at most `size` byte-level tokens from the texts as they are.
    pub fn learn(texts: &[impl AsRef<str> + Sync], size: usize) -> Result<Self> {
        Bpe::learn(texts, size, &|_, _| {}).map(Self::from)
    }

    /// Reads a `tokenizer.json`.
    pub fn load(path: &Path) -> Result<Self> {
        let json = serde_json::from_slice(&fs::read(path).map_err(Error::io(path))?)
            .map_err(|cause| Error::in_file(path, format_args!("not a tokenizer: {cause}")))?;
        charsmap::check_all(&json).map_err(|cause| Error::in_file(path, cause))?;
        let tokenizer = if MarianTokenizer::wrote(&json) {
            MarianTokenizer::from_json(&json).map(Self::from)
        } else {
            Bpe::from_json(&json).map(Self::from)
        };
        tokenizer.map_err(|cause| Error::in_file(path, cause))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, self.to_file()).map_err(Error::io(path))
    }

    /// The SHA-256 of what [`Tokenizer::save`] writes.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| hex::encode(Sha256::digest(self.to_file())))
    }

    fn to_file(&self) -> String {
        match &self.kind {
            Kind::Learnt(bpe) => {
                format!("{:#}", bpe.to_json().expect("a vocabulary is plain data"))
            }
            Kind::Imported(marian) => marian.to_file().to_owned(),
        }
    }

    /// The number of tokens, special ones included.
    pub fn size(&self) -> usize {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.size(),
            Kind::Imported(marian) => marian.size(),
        }
    }

    pub fn special_tokens(&self) -> SpecialTokens {
        match &self.kind {
            Kind::Learnt(_) => SpecialTokens::default(),
            Kind::Imported(marian) => marian.special_tokens(),
        }
    }

    /// Whether its model reads normalised text. [`Tokenizer::encode`] leaves that to its caller.
    pub fn normalizes(&self) -> bool {
        matches!(&self.kind, Kind::Learnt(bpe) if bpe.normalizes)
    }

    pub fn encode(&self, text: &str, side: Side) -> Result<Vec<u32>> {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.encode(text),
            Kind::Imported(marian) => marian.encode(text, side),
        }
    }

    /// Leaves out special tokens.
    pub fn decode(&self, ids: &[u32]) -> String {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.decode(ids),
            Kind::Imported(marian) => marian.decode(ids),
        }
    }

    /// Decodes a model's output as one line that is safe to print.
    pub fn decode_line(&self, ids: &[u32]) -> String {
        let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        self.decode(ids).replace(breaks_line, " ").trim().to_owned()
    }
}
