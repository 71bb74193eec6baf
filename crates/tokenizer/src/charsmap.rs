//! Checks SentencePiece's normalisation rules, which `tokenizers` trusts and panics on if damaged.
//!
//! The rules are a length, a double-array trie of that length, and the replacements as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokenizers::normalizers::Precompiled;

pub(crate) const DAMAGED: &str = "its normalisation rules are damaged; download it again";
const HAS_VALUE: u32 = 1 << 8;
const IS_VALUE: u32 = 1 << 31;

pub(crate) fn parse(bytes: &[u8]) -> Result<Precompiled, String> {
    stays_in_bounds(bytes).and_then(|()| Precompiled::from(bytes).ok()).ok_or(DAMAGED.into())
}

/// Finds the rules of a normaliser in a `tokenizer.json`, which are in base 64.
pub(crate) fn find(normalizer: &Value) -> Option<&str> {
    let own = normalizer["precompiled_charsmap"].as_str().filter(|rules| !rules.is_empty());
    own.or_else(|| normalizer["normalizers"].as_array()?.iter().find_map(find))
}

/// Checks all the rules that a `tokenizer.json` holds.
pub(crate) fn check_all(json: &Value) -> Result<(), String> {
    match json {
        Value::Object(_)
            if json["type"] == "Precompiled" || !json["precompiled_charsmap"].is_null() =>
        {
            let encoded =
                json["precompiled_charsmap"].as_str().filter(|_| json["type"] == "Precompiled");
            let bytes = encoded.and_then(|text| BASE64_STANDARD.decode(text).ok());
            parse(&bytes.ok_or(DAMAGED)?).map(drop)
        }
        Value::Object(keys) => keys.values().try_for_each(check_all),
        Value::Array(items) => items.iter().try_for_each(check_all),
        _ => Ok(()),
    }
}

fn stays_in_bounds(bytes: &[u8]) -> Option<()> {
    let (size, rest) = bytes.split_first_chunk()?;
    let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
    let (units, []) = trie.as_chunks() else { return None };
    let replacements = str::from_utf8(replacements).ok()?;
    let unit = |place: u32| units.get(place as usize).copied().map(u32::from_le_bytes);
    unit(0).filter(|root| root & IS_VALUE == 0)?;
    for (place, node) in (0..).map_while(|place| Some((place, unit(place)?))) {
        if node & IS_VALUE == 0 {
            // A node's children and its value lie in one block of 256 units.
            let children = place ^ (node >> 10) << ((node & 1 << 9) >> 6);
            unit(children | 0xff)?;
            if node & HAS_VALUE != 0 {
                replacements.get((unit(children)? & !IS_VALUE) as usize..)?;
            }
        }
    }
    Some(())
}
