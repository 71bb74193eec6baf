//! What a Hugging Face folder says of its model, whatever the family.

use std::{fs, path::Path};

use mmt_spec::Languages;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub(crate) const CONFIG: &str = "config.json";
const TOKENIZER_FILE: &str = "tokenizer_config.json";

/// A model's languages, as far as they are known.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct NamedLanguages {
    #[serde(rename = "source_lang")]
    pub source: Option<String>,
    #[serde(rename = "target_lang")]
    pub target: Option<String>,
}

impl NamedLanguages {
    pub(crate) fn or_those_of(self, folder: &Path) -> Result<Languages> {
        let path = folder.join(TOKENIZER_FILE);
        let theirs: Self = if path.exists() { read_json(&path)? } else { Self::default() };
        match (self.source.or(theirs.source), self.target.or(theirs.target)) {
            (Some(source), Some(target)) if !mmt_language::same(&source, &target) => {
                Ok(Languages { source, target })
            }
            _ => Err(Error::in_file(
                &path,
                "does not name two languages; give them with --source and --target",
            )),
        }
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = fs::read_to_string(path).map_err(|cause| Error::in_file(path, cause))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::in_file(path, cause))
}
