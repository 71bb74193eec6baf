//! Writes a learnt vocabulary for `transformers`, with the normalisation that its model expects.

use std::collections::BTreeMap;

use mmt_dialogue::Result;
use mmt_dialogue::normalize::{Punctuation, normalize};
use serde_json::json;
use tokenizers::NormalizerWrapper;
use tokenizers::normalizers::{NFC, Prepend, Sequence, Strip};
use unicode_normalization::UnicodeNormalization;

use super::{Bpe, SPECIAL_TOKENS};
use crate::export::{Files, PLAIN_CLASS, library_file};
use crate::sentencepiece::replace;

impl Bpe {
    pub(crate) fn export(&self, source_language: &str) -> Result<Files> {
        let mut steps = Vec::new();
        if self.normalizes {
            steps = replacements(Punctuation::of(source_language));
            steps.extend([replace(" +", " "), NFC.into()]);
        }
        steps.extend([Strip::new(true, true).into(), Prepend::new(" ".into()).into()]);
        let mut json = self.to_json()?;
        json["normalizer"] = json!(Sequence::new(steps));
        let [pad, bos, eos, ..] = SPECIAL_TOKENS;
        Ok(Files {
            settings: json!({"tokenizer_class": PLAIN_CLASS, "pad_token": pad, "bos_token": bos,
                             "eos_token": eos}),
            others: vec![library_file(json, eos, mmt_spec::SpecialTokens::default().eos)],
        })
    }

    pub(crate) fn token_names(&self) -> Vec<String> {
        (0..self.size() as u32).map(|id| self.inner.id_to_token(id).unwrap_or_default()).collect()
    }
}

/// Asks [`normalize`] what it makes of each character, so that its rules are written only once.
fn replacements(punctuation: Punctuation) -> Vec<NormalizerWrapper> {
    let mut classes = BTreeMap::<String, String>::new();
    for character in '\0'..='\u{ffff}' {
        // The bars keep white space from being trimmed.
        let text = format!("|{character}|");
        let normal = normalize(&text, punctuation);
        if !normal.chars().eq(text.nfc()) {
            let class = classes.entry(normal[1..normal.len() - 1].to_owned()).or_default();
            class.push_str(&format!(r"\x{{{:04x}}}", u32::from(character)));
        }
    }
    classes.iter().map(|(with, class)| replace(&format!("[{class}]"), with)).collect()
}
