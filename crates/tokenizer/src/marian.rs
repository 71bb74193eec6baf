//! A Marian model's vocabulary: one list of tokens, and a SentencePiece model for each side.
//!
//! As in `transformers`, a side's own model cuts a text, and the pieces are then looked up in the
//! shared list. The file is a `tokenizers` tokenizer over that list, which other programs can use
//! for sources and for decoding. It holds each side's own tokenizer under a key that they ignore.

mod punctuation;
mod version1;

use std::collections::HashMap;
use std::sync::Arc;
use std::{fs, path::Path};

use mmt_dialogue::{Error, Result, Side};
use mmt_spec::SpecialTokens;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokenizers::models::unigram::Unigram;
use tokenizers::normalizers::Sequence;
use tokenizers::pre_tokenizers::metaspace::Metaspace;
use tokenizers::{AddedToken, Tokenizer};

use crate::sentencepiece::SentencePiece;

const FORMAT_VERSION: u32 = 2;
const UNKNOWN: &str = "<unk>";
/// Where the file holds the [`Sides`]. `tokenizers` refuses an unknown key at the top.
const SIDES: [&str; 2] = ["normalizer", "mmt"];
/// The score of a token that the source's model lacks, which is below that of any real piece.
const FOREIGN: f64 = -1000.0;

#[derive(Clone)]
pub struct MarianTokenizer {
    shared: Tokenizer,
    sides: Sides,
    /// What its `tokenizer.json` holds.
    file: Arc<str>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sides {
    format_version: u32,
    special_tokens: SpecialTokens,
    source: Tokenizer,
    target: Tokenizer,
}

impl MarianTokenizer {
    /// Reads `vocab.json`, `source.spm` and `target.spm` of a model that has `size` tokens, and
    /// adds those of the `special_tokens` that lie beyond them.
    pub fn import(folder: &Path, size: usize, special_tokens: SpecialTokens) -> Result<Self> {
        let path = folder.join("vocab.json");
        let json = fs::read_to_string(&path).map_err(Error::io(&path))?;
        let ids: HashMap<String, usize> = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|cause| Error::in_file(&path, format_args!("not a map of tokens: {cause}")))?;
        // An id that the vocabulary leaves out has an empty token.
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

        let [source, target] = ["source.spm", "target.spm"].map(|name| {
            let path = folder.join(name);
            let bytes = fs::read(&path).map_err(Error::io(&path))?;
            SentencePiece::parse(&bytes).map_err(|cause| Error::in_file(&path, cause))
        });
        let mut imported = Self::new(tokens, special_tokens, [source?, target?])
            .map_err(|cause| Error::in_file(&path, cause))?;
        let mut json = json!(imported.shared);
        json[SIDES[0]][SIDES[1]] = json!(imported.sides);
        imported.file = format!("{json:#}").into();
        Ok(imported)
    }

    /// Leaves `file` for the caller to fill in.
    fn new(
        tokens: Vec<String>,
        special_tokens: SpecialTokens,
        [source, target]: [SentencePiece; 2],
    ) -> Result<Self, String> {
        let unk = tokens.iter().position(|token| token == UNKNOWN);
        let unk = unk.ok_or(format!("has no token {UNKNOWN}"))?;
        let special_tokens = SpecialTokens { unk: Some(unk as u32), ..special_tokens };
        let special = special_tokens.ids().into_iter().filter_map(|id| tokens.get(id as usize));
        let special = special.map(|token| AddedToken::from(token, true));
        let tags = tokens.iter().filter(|token| leading_tag(token) == Some(token));
        let tags = tags.map(|tag| AddedToken::from(tag, false).normalized(false));
        let added: Vec<_> = special.chain(tags).collect();

        let can_write = |character: char| {
            let piece = character.to_string();
            tokens.contains(&piece) && target.pieces.iter().any(|(known, _)| *known == piece)
        };
        let source_steps = [punctuation::for_source(), source.normalizers()].concat();
        let target_steps = [punctuation::for_target(can_write), target.normalizers()].concat();
        let scores: HashMap<_, _> = source.pieces.iter().cloned().collect();
        let scored = tokens.into_iter().map(|token| {
            let score = scores.get(&token).copied();
            let score = score.unwrap_or(FOREIGN * token.chars().count().pow(2) as f64);
            (token, score)
        });

        let pipeline = |steps, model| -> tokenizers::Result<_> {
            let mut tokenizer = Tokenizer::new(model);
            tokenizer.with_normalizer(Some(Sequence::new(steps)))?;
            Ok(tokenizer)
        };
        let build = || -> tokenizers::Result<_> {
            let list = Unigram::from(scored.collect(), Some(unk), false)?;
            let mut shared = pipeline(source_steps.clone(), list)?;
            shared.with_decoder(Some(Metaspace::default()));
            shared.add_tokens(added)?;
            let source = pipeline(source_steps, source.unigram())?;
            let target = pipeline(target_steps, target.unigram())?;
            let sides = Sides { format_version: FORMAT_VERSION, special_tokens, source, target };
            Ok(Self { shared, sides, file: Arc::default() })
        };
        build().map_err(|cause| cause.to_string())
    }

    /// Whether `json` is the file of an imported model, and not of another kind of tokenizer.
    pub(crate) fn wrote(json: &Value) -> bool {
        version1::wrote(json) || !json[SIDES[0]][SIDES[1]].is_null()
    }

    pub(crate) fn from_json(json: &Value) -> Result<Self, String> {
        if version1::wrote(json) {
            return version1::migrate(json);
        }
        let sides = json[SIDES[0]][SIDES[1]].to_string();
        let sides: Sides = mmt_versioned::read(sides.as_bytes(), FORMAT_VERSION)
            .map_err(|cause| cause.to_string())?;
        if sides.special_tokens.unk.is_none() {
            return Err(format!("damaged: has no token {UNKNOWN}"));
        }
        let file: Arc<str> = format!("{json:#}").into();
        let shared = file.parse().map_err(|cause| format!("damaged: {cause}"))?;
        Ok(Self { shared, sides, file })
    }

    pub(crate) fn to_file(&self) -> &str {
        &self.file
    }

    pub(crate) fn size(&self) -> usize {
        self.shared.get_vocab_size(false)
    }

    pub(crate) fn special_tokens(&self) -> SpecialTokens {
        self.sides.special_tokens
    }

    /// A text may start with a token such as `>>deu<<`, which picks a model's target language.
    pub(crate) fn encode(&self, text: &str, side: Side) -> Result<Vec<u32>> {
        let special = self.special_tokens();
        let id =
            |piece: &str| self.shared.token_to_id(piece).filter(|id| !special.ids().contains(id));
        let tag = leading_tag(text).filter(|tag| id(tag).is_some());
        let tokenizer = match side {
            Side::Source => &self.sides.source,
            Side::Target => &self.sides.target,
        };
        let encoding = tokenizer
            .encode(&text[tag.map_or(0, str::len)..], false)
            .map_err(|cause| Error::invalid(format_args!("the tokenizer failed: {cause}")))?;
        let pieces = tag.into_iter().chain(encoding.get_tokens().iter().map(String::as_str));
        Ok(pieces.filter_map(|piece| id(piece).or(special.unk)).collect())
    }

    /// Leaves out the special tokens. `<unk>` shows, so that nothing is lost unseen.
    pub(crate) fn decode(&self, ids: &[u32]) -> String {
        self.shared.decode(ids, true).expect("decoding takes any ids").trim().to_owned()
    }
}

fn leading_tag(text: &str) -> Option<&str> {
    let end = text.strip_prefix(">>")?.find("<<")?;
    Some(&text[..end + ">><<".len()])
}
