//! Reads a vocabulary from the files that each family publishes.

mod library;

use std::collections::BTreeMap;
use std::{fs, path::Path};

use ahash::AHashSet;
use mmt_dialogue::{Error, Result, Side};
use mmt_language::published::{M2M_100, MBART_50, WMT21};
use mmt_spec::SpecialTokens;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Published;
use super::vocabulary::{END, Family, Role, Token, UNKNOWN, Vocabulary};
use crate::export::{LIBRARY_FILE, SETTINGS_FILE};
use crate::sentencepiece::{SentencePiece, file};

pub(super) const LIST_FILE: &str = "vocab.json";
pub(super) const TARGET_LIST_FILE: &str = "target_vocab.json";
pub(super) const MARIAN_FILES: [&str; 2] = ["source.spm", "target.spm"];
pub(super) const FAIRSEQ_FILE: &str = "sentencepiece.bpe.model";
const T5_FILE: &str = "spiece.model";

/// What a published model's `config.json` says of its tokens.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub family: Family,
    /// The rows of the encoder's embedding.
    pub size: usize,
    /// The rows of the decoder's embedding, if a Marian model has one of its own. Its tokens then
    /// come first, and the source's ids are shifted by this much.
    pub target_size: Option<usize>,
    pub pad: u32,
    /// What the decoder starts from.
    pub bos: u32,
    pub eos: u32,
}

impl Published {
    pub fn import(folder: &Path, layout: Layout) -> Result<Self> {
        let Layout { family, size, target_size, pad, bos, eos } = layout;
        let has = |name| folder.join(name).exists();
        let list_file = match family {
            Family::Marian => LIST_FILE,
            Family::M2m100 if has(LIST_FILE) || !has(LIBRARY_FILE) => LIST_FILE,
            Family::T5 if !has(LIBRARY_FILE) => T5_FILE,
            Family::Mbart50 if !has(LIBRARY_FILE) => FAIRSEQ_FILE,
            _ => LIBRARY_FILE,
        };
        let path = folder.join(list_file);
        let (mut models, listed) = match (family, list_file) {
            (_, LIBRARY_FILE) => library::read(&path, family, size)?,
            (Family::T5, _) => t5(&path)?,
            (Family::Mbart50, _) => mbart(&path)?,
            (Family::M2m100, _) => m2m(folder)?,
            (Family::Marian, _) => {
                let [source, target] = MARIAN_FILES.map(|name| read_model(&folder.join(name)));
                (vec![source?.0, target?.0], read_list(&path, family)?)
            }
        };

        let mut tokens = Vec::new();
        if let Some(size) = target_size {
            let path =
                folder.join(if has(TARGET_LIST_FILE) { TARGET_LIST_FILE } else { LIST_FILE });
            tokens = arrange(read_list(&path, family)?, size, &path)?;
        }
        tokens.extend(arrange(listed, size, &path)?);
        let sep = tokens.len() as u32;
        tokens.extend(["<sep>", "[cls]"].map(|name| Token(name.into(), Role::Control)));
        for id in [pad, bos, eos] {
            tokens.get_mut(id as usize).into_iter().for_each(|token| token.1 = Role::Control);
        }
        // A tag that a user types is text like any other, and so is cut into ordinary pieces.
        let others = tokens[..sep as usize].iter().filter(|token| token.1 != Role::Text);
        let others: AHashSet<_> = others.map(|token| &token.0).collect();
        models.iter_mut().for_each(|model| model.pieces.retain(|it| !others.contains(&it.0)));

        let special_tokens = SpecialTokens { pad, bos, eos, sep, cls: sep + 1, unk: None };
        let mut vocabulary =
            Vocabulary { family, special_tokens, source_start: target_size, tokens, models };
        vocabulary.special_tokens.unk = vocabulary.id_of(UNKNOWN, Side::Target);
        let lacks = |tag| vocabulary.id_of(tag, Side::Source).is_none();
        if family == Family::Mbart50 && MBART_50.split(' ').any(lacks) {
            return Err(Error::in_file(&path, "lacks the language tags of mBART-50"));
        }
        Self::new(vocabulary).map_err(|cause| Error::in_file(&path, cause))
    }
}

/// The models that cut text, and the tokens with their ids.
type Read = (Vec<SentencePiece>, Vec<(usize, Token)>);

/// T5's ids are SentencePiece's.
fn t5(path: &Path) -> Result<Read> {
    let (model, names) = read_model(path)?;
    Ok((vec![model], numbered(names, Family::T5)))
}

/// mBART-50 has fairseq's four special tokens in place of SentencePiece's three, and tags last.
fn mbart(path: &Path) -> Result<Read> {
    let (model, names) = read_model(path)?;
    let first = ["<s>", "<pad>", END, UNKNOWN].map(String::from).into_iter();
    let last = MBART_50.split(' ').chain(["<mask>"]).map(String::from);
    Ok((vec![model], numbered(first.chain(names.into_iter().skip(3)).chain(last), Family::Mbart50)))
}

/// M2M-100's tags follow its list, which does not hold them.
fn m2m(folder: &Path) -> Result<Read> {
    let mut listed = read_list(&folder.join(LIST_FILE), Family::M2m100)?;
    let path = folder.join(SETTINGS_FILE);
    let settings: Value = if path.exists() { read_json(&path)? } else { Value::Null };
    let codes = if settings["language_codes"] == "wmt21" { WMT21 } else { M2M_100 };
    let tags = codes.split(' ').map(|code| Token(format!("__{code}__"), Role::Tag));
    listed.extend((listed.len()..).zip(tags));
    Ok((vec![read_model(&folder.join(FAIRSEQ_FILE))?.0], listed))
}

fn numbered(names: impl IntoIterator<Item = String>, family: Family) -> Vec<(usize, Token)> {
    names.into_iter().map(|name| Token::named(name, family)).enumerate().collect()
}

/// Puts each token at its id, in a list of `size`.
fn arrange(listed: Vec<(usize, Token)>, size: usize, path: &Path) -> Result<Vec<Token>> {
    let mut tokens = vec![None; size];
    for (id, token) in listed {
        let problem = match tokens.get_mut(id) {
            Some(free @ None) => {
                *free = Some(token);
                continue;
            }
            Some(_) => format!("two tokens have the id {id}"),
            None => format!("has the id {id}, and the model only {size} tokens"),
        };
        return Err(Error::in_file(path, problem));
    }
    Ok(tokens
        .into_iter()
        .enumerate()
        .map(|(id, it)| it.unwrap_or_else(|| Token::unused(id)))
        .collect())
}

fn read_model(path: &Path) -> Result<(SentencePiece, Vec<String>)> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    file::parse(&bytes).map_err(|cause| Error::in_file(path, cause))
}

fn read_list(path: &Path, family: Family) -> Result<Vec<(usize, Token)>> {
    let ids: BTreeMap<String, usize> = read_json(path)?;
    Ok(ids.into_iter().map(|(name, id)| (id, Token::named(name, family))).collect())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let json = fs::read_to_string(path).map_err(Error::io(path))?;
    serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::in_file(path, format_args!("damaged: {cause}")))
}
