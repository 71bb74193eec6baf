//! Where a corpus's dialogues come from.

use std::{fmt, path::PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// One entry under a name in `data`. A checked job sets just the options that its format takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a source such as {format: jsonl, path: chats.jsonl}")]
pub struct Source {
    pub format: Format,
    /// A file, or a pattern that matches several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// Of `parallel`: the two line-aligned files, by language.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub files: IndexMap<String, PathBuf>,
    /// Of `tsv`: the languages of the leading columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// Of `dailydialog`: the language of the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// Of `synthetic`: how many dialogues (or sentence pairs) to generate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialogues: Option<usize>,
    /// Of `synthetic`: the grammar's seed, by default 0. The job's seed has no say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Of `synthetic`: chats, which is the default, or sentence pairs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<SyntheticKind>,
    /// The range of dialogues to keep, within 0 to 1, by a hash of their ids.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<[f64; 2]>,
}

impl Source {
    /// A source with no option set.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            path: None,
            files: IndexMap::new(),
            columns: Vec::new(),
            language: None,
            dialogues: None,
            seed: None,
            kind: None,
            slice: None,
        }
    }

    /// The files and patterns that it names.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.path.iter().chain(self.files.values())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Jsonl,
    Parallel,
    Tsv,
    Bcontrast,
    Dailydialog,
    /// English-German text from the built-in seeded grammar.
    Synthetic,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SyntheticKind {
    #[default]
    Chats,
    /// Single sentence pairs.
    Pairs,
}
