//! Reads the `tokenizer.json` that mmt 0.1 wrote for an imported Marian model.

use mmt_spec::SpecialTokens;
use serde::Deserialize;
use serde_json::Value;

use super::damaged;
use crate::published::vocabulary::Vocabulary;
use crate::sentencepiece::file;

#[derive(Deserialize)]
struct Stored {
    format_version: u32,
    special_tokens: SpecialTokens,
    /// A token's place is its id.
    tokens: Vec<String>,
    /// The files `source.spm` and `target.spm`, in hexadecimal.
    sentencepiece: [String; 2],
}

pub(super) fn wrote(json: &Value) -> bool {
    json.get("sentencepiece").is_some()
}

pub(super) fn migrate(json: &Value) -> Result<Vocabulary, String> {
    let stored = Stored::deserialize(json).map_err(damaged)?;
    if stored.format_version != 1 {
        return Err(damaged(format_args!("has format version {}", stored.format_version)));
    }
    let [source, target] =
        stored.sentencepiece.map(|digits| file::parse(&hex::decode(digits).map_err(damaged)?));
    Ok(Vocabulary::of_marian(stored.tokens, stored.special_tokens, [source?.0, target?.0]))
}
