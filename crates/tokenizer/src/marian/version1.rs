//! Reads the `tokenizer.json` that mmt 0.1 wrote for an imported model.

use mmt_spec::SpecialTokens;
use serde::Deserialize;
use serde_json::Value;

use super::MarianTokenizer;
use crate::sentencepiece::SentencePiece;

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

pub(super) fn migrate(json: &Value) -> Result<MarianTokenizer, String> {
    let stored = Stored::deserialize(json).map_err(|cause| format!("damaged: {cause}"))?;
    if stored.format_version != 1 {
        return Err(format!("damaged: has format version {}", stored.format_version));
    }
    let [source, target] = stored.sentencepiece.map(|file| {
        SentencePiece::parse(&hex::decode(file).map_err(|cause| format!("damaged: {cause}"))?)
    });
    let migrated = MarianTokenizer::new(stored.tokens, stored.special_tokens, [source?, target?])?;
    // Models and prepared corpora name their tokenizer by the digest of this file, so it stays.
    Ok(MarianTokenizer { file: format!("{json:#}").into(), ..migrated })
}
