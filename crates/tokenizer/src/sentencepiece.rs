//! A Marian model's vocabulary: one list of tokens, and a SentencePiece model for each side.

mod charsmap;
mod segmenter;

use std::collections::HashMap;
use std::{fs, path::Path};

use mmt_dialogue::{Error, Result, Side};
use mmt_spec::SpecialTokens;
use serde::{Deserialize, Serialize};

use self::segmenter::{SPACE, Segmenter};

const FORMAT_VERSION: u32 = 1;
const UNKNOWN: &str = "<unk>";

#[derive(Clone)]
pub struct SentencePiece {
    stored: Stored,
    /// Of the tokens that text may encode to.
    ids: HashMap<String, u32>,
    unknown: u32,
    segmenters: [Segmenter; 2],
}

/// Its `tokenizer.json`.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    format_version: u32,
    special_tokens: SpecialTokens,
    /// By id. An id that the vocabulary leaves out has an empty token.
    tokens: Vec<String>,
    /// The files `source.spm` and `target.spm`, in hexadecimal.
    sentencepiece: [String; 2],
}

impl SentencePiece {
    /// Reads `vocab.json`, `source.spm` and `target.spm` of a model that has `size` tokens, and
    /// adds those of the `special_tokens` that lie beyond them.
    pub fn import(folder: &Path, size: usize, special_tokens: SpecialTokens) -> Result<Self> {
        let path = folder.join("vocab.json");
        let json = fs::read_to_string(&path).map_err(Error::io(&path))?;
        let ids: HashMap<String, usize> = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|cause| Error::in_file(&path, format_args!("not a map of tokens: {cause}")))?;
        let mut tokens = vec![String::new(); size];
        for (token, id) in ids {
            let problem = match tokens.get_mut(id) {
                Some(free) if free.is_empty() => {
                    *free = token;
                    continue;
                }
                Some(_) => format!("two tokens have the id {id}"),
                None => format!("has the id {id}, and the model only {size} tokens"),
            };
            return Err(Error::in_file(&path, problem));
        }
        for (id, token) in [(special_tokens.sep, "<sep>"), (special_tokens.cls, "[cls]")] {
            tokens.resize(tokens.len().max(id as usize + 1), String::new());
            tokens[id as usize] = token.into();
        }

        let [source, target] = ["source.spm", "target.spm"].map(|name| -> Result<_> {
            let path = folder.join(name);
            let bytes = fs::read(&path).map_err(Error::io(&path))?;
            let segmenter =
                Segmenter::parse(&bytes).map_err(|cause| Error::in_file(&path, cause))?;
            Ok((hex::encode(bytes), segmenter))
        });
        let (source, target) = (source?, target?);
        let (sentencepiece, segmenters) = ([source.0, target.0], [source.1, target.1]);
        let stored =
            Stored { format_version: FORMAT_VERSION, special_tokens, tokens, sentencepiece };
        Self::new(stored, segmenters).map_err(|cause| Error::in_file(&path, cause))
    }

    /// Whether `json` is what [`Self::to_json`] gives, and not another kind of tokenizer.
    pub(crate) fn wrote(json: &serde_json::Value) -> bool {
        json.get("sentencepiece").is_some()
    }

    pub(crate) fn from_json(json: &serde_json::Value) -> Result<Self, String> {
        let version = &json["format_version"];
        if *version != FORMAT_VERSION {
            return Err(format!(
                "has format version {version}, and this mmt reads version {FORMAT_VERSION}"
            ));
        }
        let stored = Stored::deserialize(json).map_err(|cause| format!("damaged: {cause}"))?;
        let [source, target] = stored.sentencepiece.each_ref().map(|file| {
            Segmenter::parse(&hex::decode(file).map_err(|cause| format!("damaged: {cause}"))?)
        });
        Self::new(stored, [source?, target?])
    }

    fn new(stored: Stored, segmenters: [Segmenter; 2]) -> Result<Self, String> {
        let special = stored.special_tokens.ids();
        let ordinary =
            (stored.tokens.iter().cloned().zip(0..)).filter(|(_, id)| !special.contains(id));
        let ids: HashMap<_, _> = ordinary.collect();
        let unknown = *ids.get(UNKNOWN).ok_or(format!("has no token {UNKNOWN}"))?;
        Ok(Self { stored, ids, unknown, segmenters })
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(&self.stored).expect("a vocabulary is plain data")
    }

    pub(crate) fn size(&self) -> usize {
        self.stored.tokens.len()
    }

    pub(crate) fn special_tokens(&self) -> SpecialTokens {
        self.stored.special_tokens
    }

    /// A text may start with a token such as `>>deu<<`, which picks a model's target language.
    pub(crate) fn encode(&self, text: &str, side: Side) -> Vec<u32> {
        let tag = (text.starts_with(">>").then(|| text.split_inclusive("<<").next()).flatten())
            .filter(|tag| self.ids.contains_key(*tag) && tag.ends_with("<<"));
        let pieces = self.segmenters[side.index()].split(&text[tag.map_or(0, str::len)..]);
        let id = |piece: &str| self.ids.get(piece).copied().unwrap_or(self.unknown);
        tag.into_iter().chain(pieces.iter().map(String::as_str)).map(id).collect()
    }

    /// Leaves out `<unk>` and the special tokens.
    pub(crate) fn decode(&self, ids: &[u32]) -> String {
        let special = self.special_tokens().ids();
        let shown = ids.iter().filter(|&id| *id != self.unknown && !special.contains(id));
        let text: String =
            shown.filter_map(|&id| self.stored.tokens.get(id as usize).cloned()).collect();
        text.replace(SPACE, " ").trim().to_owned()
    }
}
