//! A model's vocabulary, as its `tokenizer.json` holds it.

use std::sync::{Arc, OnceLock};
use std::{fs, path::Path};

use mmt_dialogue::{Error, Result, Side};
use mmt_spec::{Languages, SpecialTokens};
use sha2::{Digest, Sha256};

use crate::published::{Adaptation, Layout, Prompt, Published, Usage};
use crate::{Bpe, charsmap};

/// No text encodes to a special token.
#[derive(Clone)]
pub struct Tokenizer {
    kind: Kind,
    digest: OnceLock<String>,
}

#[derive(Clone)]
enum Kind {
    Learnt(Box<Bpe>),
    Imported(Arc<Published>),
}

/// A vocabulary after [`Tokenizer::adapt`].
pub struct Changed {
    pub tokenizer: Tokenizer,
    /// The id that each token had before. An added one had none.
    pub old_ids: Vec<Option<u32>>,
}

impl From<Bpe> for Tokenizer {
    fn from(bpe: Bpe) -> Self {
        Self { kind: Kind::Learnt(bpe.into()), digest: OnceLock::new() }
    }
}

impl Tokenizer {
    fn imported(published: Published) -> Self {
        Self { kind: Kind::Imported(published.into()), digest: OnceLock::new() }
    }

    /// Reads the vocabulary in a published model's folder. `<sep>` and `[cls]` follow the model's
    /// own tokens, which thus keep their ids.
    pub fn import(folder: &Path, layout: Layout) -> Result<Self> {
        Published::import(folder, layout).map(Self::imported)
    }

    /// Learns at most `size` byte-level tokens from the texts as they are.
    pub fn learn(texts: &[impl AsRef<str> + Sync], size: usize) -> Result<Self> {
        Bpe::learn(texts, size, &|_, _| {}).map(Self::from)
    }

    /// Reads a `tokenizer.json`.
    pub fn load(path: &Path) -> Result<Self> {
        let json = serde_json::from_slice(&fs::read(path).map_err(Error::io(path))?)
            .map_err(|cause| Error::in_file(path, format_args!("not a tokenizer: {cause}")))?;
        charsmap::check_all(&json).map_err(|cause| Error::in_file(path, cause))?;
        let tokenizer = if Published::wrote(&json) {
            Published::from_json(&json).map(Self::imported)
        } else {
            Bpe::from_json(&json).map(Self::from)
        };
        tokenizer.map_err(|cause| Error::in_file(path, cause))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, self.to_file()).map_err(Error::io(path))
    }

    /// Writes into `folder` the files from which `transformers` builds a tokenizer with the same
    /// ids. If sources have a vocabulary of their own, their ids count from 0 there.
    pub fn export(&self, folder: &Path, languages: &Languages) -> Result<()> {
        let files = match &self.kind {
            Kind::Learnt(bpe) => bpe.export(&languages.source),
            Kind::Imported(published) => published.export(languages),
        };
        files?.write(folder)
    }

    /// What the exported tokenizer calls each of a side's tokens, in the order of its ids.
    pub fn token_names(&self, side: Side) -> Vec<String> {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.token_names(),
            Kind::Imported(published) => published.token_names(side),
        }
    }

    /// What takes the place of [`Tokenizer::prompt`] for a user of the exported tokenizer.
    pub fn usage(&self, languages: &Languages) -> Result<Usage> {
        match &self.kind {
            Kind::Learnt(_) => Ok(Usage::default()),
            Kind::Imported(published) => published.usage(languages),
        }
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
            Kind::Imported(published) => published.to_file(),
        }
    }

    /// The number of tokens, special ones included.
    pub fn size(&self) -> usize {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.size(),
            Kind::Imported(published) => published.vocabulary.size(),
        }
    }

    pub fn special_tokens(&self) -> SpecialTokens {
        match &self.kind {
            Kind::Learnt(_) => SpecialTokens::default(),
            Kind::Imported(published) => published.vocabulary.special_tokens,
        }
    }

    /// The token that ends a source. It is `eos`, unless the source has a vocabulary of its own.
    pub fn source_end(&self) -> u32 {
        match &self.kind {
            Kind::Learnt(_) => self.special_tokens().eos,
            Kind::Imported(published) => published.vocabulary.source_end(),
        }
    }

    /// How many tokens, counted from the first, take part in the model's softmax.
    pub fn output_size(&self) -> usize {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.size(),
            Kind::Imported(published) => published.vocabulary.output_size(),
        }
    }

    /// The tokens that ask the model for this direction. It fails if the model lacks a language.
    pub fn prompt(&self, languages: &Languages) -> Result<Prompt> {
        match &self.kind {
            Kind::Learnt(_) => Ok(Prompt::default()),
            Kind::Imported(published) => published.prompt(languages),
        }
    }

    /// Adds the characters that a job's text needs, and trims the vocabulary if asked to. Tokens
    /// keep their order but may change their ids. A learnt vocabulary stays as it is.
    pub fn adapt(&self, adaptation: &Adaptation) -> Result<Changed> {
        if let Kind::Imported(published) = &self.kind
            && let Some((adapted, old_ids)) = published.adapt(adaptation)?
        {
            return Ok(Changed { tokenizer: Self::imported(adapted), old_ids });
        }
        Ok(Changed {
            tokenizer: self.clone(),
            old_ids: (0..self.size() as u32).map(Some).collect(),
        })
    }

    /// Whether its model reads normalised text. [`Tokenizer::encode`] leaves that to its caller.
    pub fn normalizes(&self) -> bool {
        matches!(&self.kind, Kind::Learnt(bpe) if bpe.normalizes)
    }

    pub fn encode(&self, text: &str, side: Side) -> Result<Vec<u32>> {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.encode(text),
            Kind::Imported(published) => published.encode(text, side),
        }
    }

    /// The distinct characters of `text` that a model cannot read, in the order of the text. They
    /// become `<unk>`, or characters of another meaning, as `²` becomes `2`.
    pub fn unknown_characters(&self, text: &str, side: Side) -> Vec<char> {
        match &self.kind {
            Kind::Learnt(_) => Vec::new(),
            Kind::Imported(published) => published.unknown_characters(text, side),
        }
    }

    /// What a token adds to an output, with the space before a word. It is empty for a token that
    /// stands for no text, as special tokens, `<unk>` and language tags do.
    pub fn token_bytes(&self, id: u32) -> &[u8] {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.token_bytes(id),
            Kind::Imported(published) => published.token_bytes(id),
        }
    }

    /// Leaves out special tokens.
    pub fn decode(&self, ids: &[u32]) -> String {
        match &self.kind {
            Kind::Learnt(bpe) => bpe.decode(ids),
            Kind::Imported(published) => published.decode(ids),
        }
    }

    /// Decodes a model's output as one line that is safe to print.
    pub fn decode_line(&self, ids: &[u32]) -> String {
        let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        self.decode(ids).replace(breaks_line, " ").trim().to_owned()
    }
}
