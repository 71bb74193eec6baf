//! Writes a vocabulary as the files that its family has in `transformers`.

use std::ops::Range;

use ahash::AHashSet;
use mmt_dialogue::{Result, Side};
use mmt_language::published::WMT21;
use mmt_spec::Languages;
use serde_json::{Value, json};

use super::Published;
use super::import::{FAIRSEQ_FILE, LIST_FILE, MARIAN_FILES, TARGET_LIST_FILE};
use super::vocabulary::{END, Family, Role, Token, UNKNOWN};
use crate::export::{Files, PLAIN_CLASS, library_file};
use crate::sentencepiece::file;

/// How a user of an exported model asks it for one direction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// What to type before each source text.
    pub prefix: String,
    /// The tokenizer's `src_lang`, which makes it add the source's tag.
    pub source_language: Option<String>,
    /// The token that a translation must be made to start with.
    pub target_tag: Option<String>,
}

impl Published {
    pub fn usage(&self, languages: &Languages) -> Result<Usage> {
        let prompt = self.prompt(languages)?;
        let name = |id: &u32| self.vocabulary.tokens[*id as usize].0.as_str();
        Ok(match prompt.target.first() {
            Some(tag) => Usage {
                prefix: String::new(),
                source_language: prompt.source.first().map(|id| code_of(name(id)).to_owned()),
                target_tag: Some(name(tag).to_owned()),
            },
            None => {
                let is_tag = |id: &&u32| self.vocabulary.tokens[**id as usize].1 == Role::Tag;
                let prefix = match prompt.source.iter().find(is_tag) {
                    Some(tag) => format!("{} ", name(tag)),
                    None if prompt.source.is_empty() => String::new(),
                    None => self.task(languages)? + " ",
                };
                Usage { prefix, ..Usage::default() }
            }
        })
    }

    /// Other tools find a token by its name, so one that repeats a later name gets another.
    pub fn token_names(&self, side: Side) -> Vec<String> {
        let (tokens, mut seen) =
            (&self.vocabulary.tokens[self.vocabulary.ids(side)], AHashSet::new());
        let name = |id: usize| match seen.insert(&tokens[id].0) {
            true => tokens[id].0.clone(),
            false => Token::unused(id).0,
        };
        let mut names: Vec<_> = (0..tokens.len()).rev().map(name).collect();
        names.reverse();
        names
    }

    pub fn export(&self, languages: &Languages) -> Result<Files> {
        let vocabulary = &self.vocabulary;
        let (special, all) = (vocabulary.special_tokens, vocabulary.ids(Side::Source));
        let name = |id: u32| vocabulary.tokens[id as usize].0.as_str();
        let tags = vocabulary.tokens_of(Side::Source).filter(|(_, token)| token.1 == Role::Tag);
        let (tag_ids, tags): (Vec<_>, Vec<_>) = tags.map(|(id, it)| (id, it.0.as_str())).unzip();
        let mut settings = json!({
            "source_lang": languages.source, "target_lang": languages.target,
            "pad_token": name(special.pad), "eos_token": name(special.eos), "unk_token": UNKNOWN,
        });
        if let Usage { source_language: Some(source), target_tag: Some(target), .. } =
            self.usage(languages)?
        {
            settings["src_lang"] = json!(source);
            settings["tgt_lang"] = json!(code_of(&target));
            settings["additional_special_tokens"] = json!(tags);
        }
        let library = || vec![library_file(self.for_library(all.clone()), END, special.eos)];
        let (class, others) = match vocabulary.family {
            // `T5Tokenizer` would insist on T5's own ids, and has no tokens for bytes.
            Family::T5 => (PLAIN_CLASS, library()),
            Family::Mbart50 => ("MBart50Tokenizer", library()),
            Family::M2m100 if code_of(tags[0]) == tags[0] => ("NllbTokenizer", library()),
            Family::M2m100 => {
                let is_wmt21 = tags.iter().map(|tag| code_of(tag)).eq(WMT21.split(' '));
                settings["language_codes"] = json!(if is_wmt21 { "wmt21" } else { "m2m100" });
                let list = self.list(Side::Source, 0..tag_ids[0] as usize);
                (
                    "M2M100Tokenizer",
                    vec![(LIST_FILE, list), (FAIRSEQ_FILE, self.model(Side::Source))],
                )
            }
            Family::Marian => {
                let whole = |side| self.list(side, 0..vocabulary.ids(side).len());
                let mut files = vec![
                    (MARIAN_FILES[0], self.model(Side::Source)),
                    (MARIAN_FILES[1], self.model(Side::Target)),
                    (LIST_FILE, whole(Side::Source)),
                ];
                if vocabulary.source_start.is_some() {
                    files.push((TARGET_LIST_FILE, whole(Side::Target)));
                    settings["separate_vocabs"] = json!(true);
                    // Decoding would otherwise skip the word that has the id of the source's `<pad>`.
                    let pad = json!({"content": name(special.pad), "special": true});
                    settings["added_tokens_decoder"] = json!({special.pad.to_string(): pad});
                }
                ("MarianTokenizer", files)
            }
        };
        settings["tokenizer_class"] = json!(class);
        Ok(Files { settings, others })
    }

    /// A `vocab.json` with these of a side's tokens.
    fn list(&self, side: Side, ids: Range<usize>) -> Vec<u8> {
        let names = self.token_names(side);
        Value::from_iter(ids.map(|id| (names[id].as_str(), id))).to_string().into()
    }

    fn model(&self, side: Side) -> Vec<u8> {
        let model = &self.vocabulary.models[self.vocabulary.model_of(side)];
        file::write(model, self.splitter(side).has_bytes())
    }
}

/// What a tokenizer of `transformers` calls the language of a tag: `de` for M2M-100's `__de__`.
fn code_of(tag: &str) -> &str {
    tag.trim_matches('_')
}
