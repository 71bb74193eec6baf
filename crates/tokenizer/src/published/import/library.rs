//! Reads the `tokenizer.json` that `transformers` makes of a SentencePiece model.
//!
//! Like `transformers`, it takes the tokens and the normalisation rules from the file, and the
//! rest of the pipeline from the family.

use std::collections::BTreeMap;
use std::path::Path;

use mmt_dialogue::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{Read, read_json};
use crate::charsmap;
use crate::published::vocabulary::{Family, Role, Token};
use crate::sentencepiece::{Algorithm, SPACE, SentencePiece};

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    added_tokens: Vec<Added>,
    #[serde(default)]
    normalizer: Value,
    model: Model,
}

#[derive(Deserialize)]
struct Added {
    id: usize,
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct Model {
    vocab: Tokens,
}

/// Older files do not name their model's type, and so the form of the tokens decides.
#[derive(Deserialize)]
#[serde(untagged, expecting = "the vocab is not that of a unigram or a BPE model")]
enum Tokens {
    Scored(Vec<(String, f64)>),
    Numbered(BTreeMap<String, usize>),
}

pub(super) fn read(path: &Path, family: Family, size: usize) -> Result<Read> {
    let File { added_tokens, normalizer, model } = read_json(path)?;
    let (algorithm, scored): (_, Vec<_>) = match model.vocab {
        Tokens::Scored(pieces) => (Algorithm::Unigram, pieces.into_iter().enumerate().collect()),
        // SentencePiece numbers the pieces of a BPE model from the best to the worst.
        Tokens::Numbered(ids) => {
            (Algorithm::Bpe, ids.into_iter().map(|(name, id)| (id, (name, -(id as f64)))).collect())
        }
    };
    let token = |(id, (name, score))| (id, (Token::named(name, family), score));
    let mut tokens: BTreeMap<_, _> = scored.into_iter().map(token).collect();
    // Some files add sentinels that the model has no rows for.
    for added in added_tokens.into_iter().filter(|added| added.id < size || !added.special) {
        let mut token = Token::named(added.content, family);
        if added.special && token.1 == Role::Text {
            token.1 = Role::Control;
        }
        tokens.insert(added.id, (token, tokens.get(&added.id).map_or(0.0, |known| known.1)));
    }
    let of_text = tokens.values().filter(|(token, _)| token.1 == Role::Text);
    let pieces: Vec<_> = of_text.map(|(token, score)| (token.0.clone(), *score)).collect();
    if !pieces.iter().any(|(piece, _)| piece.starts_with(SPACE)) {
        return Err(Error::in_file(path, "was not made from a SentencePiece model"));
    }
    let rules = charsmap::find(&normalizer).map(String::from);
    let model = SentencePiece { algorithm, pieces, rules };
    Ok((vec![model], tokens.into_iter().map(|(id, (token, _))| (id, token)).collect()))
}
