//! The `tokenizer.json` of an imported model.
//!
//! It is a `tokenizers` tokenizer, which other programs can use for sources and for decoding. It
//! holds the whole [`Vocabulary`] under a key that they ignore.

mod version1;

use std::fmt::Display;
use std::ops::Range;

use ahash::AHashMap;
use mmt_dialogue::Side;
use serde::Deserialize;
use serde_json::{Value, json};
use tokenizers::pre_tokenizers::metaspace::{Metaspace, PrependScheme};

use super::Published;
use super::vocabulary::{Family, Role, Token, UNKNOWN, Vocabulary};
use crate::sentencepiece::{Algorithm, SPACE};

const FORMAT_VERSION: u32 = 3;
/// Where the file holds the vocabulary. `tokenizers` refuses an unknown key at the top.
const OURS: [&str; 2] = ["normalizer", "mmt"];
/// The score of a token that the source's model lacks, which is below that of any real piece.
const FOREIGN: f64 = -1000.0;

impl Published {
    /// Whether `json` is the file of an imported model, and not of another kind of tokenizer.
    pub fn wrote(json: &Value) -> bool {
        version1::wrote(json) || !json[OURS[0]][OURS[1]].is_null()
    }

    pub fn from_json(json: &Value) -> Result<Self, String> {
        let ours = &json[OURS[0]][OURS[1]];
        let (vocabulary, file) = if version1::wrote(json) {
            (version1::migrate(json)?, format!("{json:#}"))
        } else {
            let stamp = json!({"format_version": ours["format_version"]}).to_string();
            mmt_versioned::version(stamp.as_bytes(), FORMAT_VERSION)
                .map_err(|it| it.to_string())?;
            (Vocabulary::deserialize(ours).map_err(damaged)?, json.to_string())
        };
        Ok(Self { file: Some(file), ..Self::new(vocabulary)? })
    }

    pub fn to_file(&self) -> String {
        self.file.clone().unwrap_or_else(|| {
            let mut json = self.for_library(0..self.vocabulary.size());
            json[OURS[0]][OURS[1]] = json!(mmt_versioned::stamp(FORMAT_VERSION, &self.vocabulary));
            json.to_string()
        })
    }

    /// Describes to `tokenizers` how sources are cut into the tokens with these ids.
    pub(super) fn for_library(&self, ids: Range<usize>) -> Value {
        let Vocabulary { family, tokens, models, .. } = &self.vocabulary;
        let tokens = || tokens[ids.clone()].iter().zip(0_u32..);
        // A source with a vocabulary of its own repeats names, and the library takes the last.
        let id_of: AHashMap<_, _> = tokens().map(|(token, id)| (token.0.as_str(), id)).collect();
        // MADLAD-400's tags are pieces, so that a word's start comes before one.
        let is_piece = |token: &Token| token.1 == Role::Tag && *family == Family::T5;
        let added = tokens().filter(|(token, id)| {
            matches!(token.1, Role::Control | Role::Tag)
                && !is_piece(token)
                && id_of[token.0.as_str()] == *id
        });
        let added = added.map(|(token, id)| {
            json!({"id": id, "content": token.0, "special": true, "normalized": false,
                   "single_word": false, "lstrip": false, "rstrip": false})
        });
        let has_bytes = tokens().any(|(token, _)| token.1 == Role::Byte);
        let model = match models[0].algorithm {
            Algorithm::Unigram => {
                let scores: AHashMap<_, _> = models[0].pieces.iter().cloned().collect();
                let scored = tokens().map(|(token, _)| {
                    let foreign = FOREIGN * token.0.chars().count().pow(2) as f64;
                    let otherwise = if is_piece(token) { 0.0 } else { foreign };
                    json!([token.0, scores.get(&token.0).unwrap_or(&otherwise)])
                });
                json!({"type": "Unigram", "unk_id": id_of.get(UNKNOWN),
                       "vocab": Vec::from_iter(scored), "byte_fallback": has_bytes})
            }
            Algorithm::Bpe => {
                let mut merges = models[0].merges();
                merges.retain(|[a, b]| {
                    [*a, *b, &[*a, *b].concat()].iter().all(|it| id_of.contains_key(it))
                });
                let ids: Value = tokens().map(|(token, id)| (token.0.as_str(), id)).collect();
                json!({"type": "BPE", "unk_token": UNKNOWN, "fuse_unk": true,
                       "byte_fallback": has_bytes, "vocab": ids, "merges": merges})
            }
        };
        json!({
            "version": "1.0",
            "added_tokens": Vec::from_iter(added),
            "normalizer": self.splitter(Side::Source).normalizer,
            "pre_tokenizer": Metaspace::new(SPACE, PrependScheme::Never, true),
            "post_processor": null,
            "decoder": {"type": "Sequence", "decoders": [Metaspace::default(), {"type": "ByteFallback"}]},
            "model": model,
        })
    }
}

fn damaged(cause: impl Display) -> String {
    format!("damaged: {cause}")
}
