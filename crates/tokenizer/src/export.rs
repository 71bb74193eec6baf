//! What learnt and published vocabularies share when they are written for `transformers`.

use std::{fs, path::Path};

use mmt_dialogue::{Error, Result};
use serde_json::{Value, json};

pub(crate) const LIBRARY_FILE: &str = "tokenizer.json";
pub(crate) const SETTINGS_FILE: &str = "tokenizer_config.json";
/// The class that takes its whole pipeline from the `tokenizer.json`.
pub(crate) const PLAIN_CLASS: &str = "PreTrainedTokenizerFast";

/// The files of an exported tokenizer.
pub(crate) struct Files {
    /// The keys of `tokenizer_config.json` that depend on the tokenizer.
    pub settings: Value,
    /// The name and the content of each other file.
    pub others: Vec<(&'static str, Vec<u8>)>,
}

impl Files {
    pub fn write(mut self, folder: &Path) -> Result<()> {
        // `generate` refuses the token types that some classes give by default.
        self.settings["model_input_names"] = json!(["input_ids", "attention_mask"]);
        // Cleaning up would take away a space that the model wrote, as French has before `?`.
        self.settings["clean_up_tokenization_spaces"] = json!(false);
        self.others.push((SETTINGS_FILE, format!("{:#}\n", self.settings).into()));
        self.others.into_iter().try_for_each(|(name, bytes)| {
            let path = folder.join(name);
            fs::write(&path, bytes).map_err(Error::io(&path))
        })
    }
}

/// The file of a `tokenizers` tokenizer that ends each text with the token of that name and id.
pub(crate) fn library_file(mut json: Value, end: &str, id: u32) -> (&'static str, Vec<u8>) {
    let text = |part| json!({"Sequence": {"id": part, "type_id": 0}});
    let token = json!({"SpecialToken": {"id": end, "type_id": 0}});
    json["post_processor"] = json!({
        "type": "TemplateProcessing",
        "single": [text("A"), token],
        "pair": [text("A"), token, text("B"), token],
        "special_tokens": {end: {"id": end, "ids": [id], "tokens": [end]}},
    });
    (LIBRARY_FILE, json.to_string().into())
}
