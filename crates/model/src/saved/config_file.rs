//! A saved model's `config.json`, in each version of its format.

use std::fs;
use std::path::Path;

use mmt_spec::{SpecialTokens, files};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Config, Error, Result};

/// Version 2 added the architecture's choices, the id of `<unk>`, and `weights_sha256`.
const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct ConfigFile {
    #[serde(flatten)]
    pub config: Config,
    /// The SHA-256 of the file of weights, or null for a model that comes from version 1.
    #[serde(deserialize_with = "Option::deserialize")]
    pub weights_sha256: Option<String>,
}

impl ConfigFile {
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(files::MODEL_CONFIG);
        let text = read_text(&path)?;
        let foreign = |cause| Error::invalid(&path, format!("not an mmt model's config: {cause}"));
        let version = match mmt_versioned::version(text.as_bytes(), FORMAT_VERSION) {
            Err(mmt_versioned::Error::Damaged(cause)) => return Err(foreign(cause)),
            other => other.map_err(|cause| Error::invalid(&path, cause))?,
        };
        let mut keys: Map<String, Value> = serde_json::from_str(&text).map_err(foreign)?;
        keys.remove("format_version");
        if version == 1 {
            keys.extend(added_in_version_2());
        }
        let mut file = Self::deserialize(&keys).map_err(foreign)?;

        // A key that a later mmt added may change what the model computes.
        let known = json!(file);
        if let Some(key) = keys.keys().find(|key| known.get(key).is_none()) {
            let problem = format!("has the unknown key `{key}`; use the mmt that wrote it");
            return Err(Error::invalid(&path, problem));
        }
        let special_tokens = &mut file.config.special_tokens;
        if version == 1 && *special_tokens != SpecialTokens::default() {
            special_tokens.unk = unknown_token_of_version_1(dir)?;
        }
        file.config.check().map_err(|problem| Error::invalid(&path, problem))?;
        Ok(file)
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        let path = dir.join(files::MODEL_CONFIG);
        let json = serde_json::to_string_pretty(&mmt_versioned::stamp(FORMAT_VERSION, self));
        fs::write(&path, json.expect("a config is plain data") + "\n")
            .map_err(|cause| Error::io(&path, cause))
    }
}

/// Every model of version 1 had this architecture, since an import rearranged Marian's weights to
/// fit it.
fn added_in_version_2() -> impl Iterator<Item = (String, Value)> {
    let keys = [
        ("embedding_scale", json!("sqrt-width")),
        ("positions", json!("interleaved-sinusoids")),
        ("attention_scale", json!("inverse-sqrt-head-size")),
        ("biases", json!({"attention": true, "feed_forward": true, "norm": true})),
        ("weights_sha256", Value::Null),
    ];
    keys.into_iter().map(|(key, value)| (key.to_owned(), value))
}

/// In version 1, only an imported model's list of tokens says which of them is `<unk>`.
fn unknown_token_of_version_1(dir: &Path) -> Result<Option<u32>> {
    #[derive(Deserialize)]
    struct Imported {
        tokens: Vec<String>,
    }

    let path = dir.join(files::TOKENIZER);
    let Imported { tokens } = serde_json::from_str(&read_text(&path)?).map_err(|cause| {
        Error::invalid(&path, format!("not the vocabulary of the model beside it: {cause}"))
    })?;
    Ok(tokens.iter().position(|token| token == "<unk>").map(|id| id as u32))
}

fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
