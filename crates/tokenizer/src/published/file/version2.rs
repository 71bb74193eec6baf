//! Reads version 2, which held a Marian model's tokens and a whole tokenizer for each side.

use mmt_spec::SpecialTokens;
use serde::Deserialize;
use serde_json::Value;

use super::damaged;
use crate::charsmap;
use crate::published::vocabulary::Vocabulary;
use crate::sentencepiece::{Algorithm, SentencePiece};

pub(super) fn migrate(json: &Value, ours: &Value) -> Result<Vocabulary, String> {
    let pieces = |tokenizer: &Value| {
        Vec::<(String, f64)>::deserialize(&tokenizer["model"]["vocab"]).map_err(damaged)
    };
    let [source, target] = [&ours["source"], &ours["target"]].map(|side| {
        Ok::<_, String>(SentencePiece {
            algorithm: Algorithm::Unigram,
            // The first piece stood for unknown text.
            pieces: pieces(side)?.into_iter().skip(1).collect(),
            rules: charsmap::find(&side["normalizer"]).map(String::from),
        })
    });
    let tokens = pieces(json)?.into_iter().map(|(name, _)| name).collect();
    let special_tokens = SpecialTokens::deserialize(&ours["special_tokens"]).map_err(damaged)?;
    Ok(Vocabulary::of_marian(tokens, special_tokens, [source?, target?]))
}
