//! Where a corpus's dialogues come from.

mod columns;
mod model;

use std::{fmt, path::PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::columns::{Columns, Headers};
pub use self::model::ModelRef;
use crate::{Languages, names};

/// One entry under a name in `data`. A checked job sets just the options that its kind takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a source such as {format: jsonl, path: chats.jsonl}"
)]
pub struct Source {
    #[serde(skip_serializing_if = "Format::is_derived")]
    pub format: Format,
    /// A file or `s3://` object, or a pattern that matches several. For `msctd`, its index file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// The two line-aligned files of `parallel` or `msctd`, by language. `msctd` may have just one.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub files: IndexMap<String, PathBuf>,
    /// What the columns of a `csv` or `tsv` file hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Columns>,
    /// The language in which turns are spoken, where the files do not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// Renames languages that the files name in a way of their own. Standard codes and names, such
    /// as `de-DE` or `German`, need no entry.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub language_map: IndexMap<String, String>,
    /// The files' encoding, as a WHATWG label. The default is `utf-8`, or `gb18030` for `bmeld`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,

    /// How many dialogues or sentence pairs a `synthetic` source generates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialogues: Option<usize>,
    /// The seed of a `synthetic` source, by default 0. The job's seed does not affect it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Whether a `synthetic` source generates chats, which is the default, or sentence pairs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<SyntheticKind>,

    /// The corpus that is given its missing language, by the model `with`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub translate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with: Option<ModelRef>,

    /// The corpus to take the pairs from that are most `like` those of another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retrieve: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub like: Option<String>,
    /// How many pairs `retrieve` takes for each turn of `like`, by default 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<usize>,
    /// The most pairs that `retrieve` takes in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,

    /// The range of dialogues to keep, within 0 to 1, by a hash of each one's id, or of its text
    /// if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<[f64; 2]>,
    pub clean: Clean,
    /// Removes each dialogue that has over half of its turns in one dialogue of these corpora.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "names::one_or_many")]
    #[schemars(with = "names::OneOrMany")]
    pub exclude: Vec<String>,
}

impl Source {
    /// A source with no option set.
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// The files and patterns that it names.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.path.iter().chain(self.files.values())
    }

    /// How a checked source is made from other corpora, if it is.
    pub fn derived(&self) -> Option<Derived<'_>> {
        match self {
            Self { translate: Some(corpus), with: Some(with), .. } => {
                Some(Derived::Translate { corpus, with })
            }
            Self { retrieve: Some(corpus), like: Some(like), top, limit, .. } => {
                Some(Derived::Retrieve { corpus, like, top: top.unwrap_or(TOP), limit: *limit })
            }
            _ => None,
        }
    }

    pub fn encoding(&self) -> &str {
        let usual = if self.format == Format::Bmeld { "gb18030" } else { "utf-8" };
        self.encoding.as_deref().unwrap_or(usual)
    }

    /// The job's name for a language that the files name.
    pub fn rename<'a>(&'a self, language: &'a str) -> &'a str {
        self.language_map.get(language).map_or(language, String::as_str)
    }

    pub(crate) fn fill_defaults(&mut self, languages: &Languages) {
        match self.format {
            Format::Synthetic => {
                self.seed.get_or_insert_default();
                self.kind.get_or_insert_default();
            }
            // Nobody speaks its turns, so they serve either direction.
            Format::Msctd if self.files.len() > 1 => {
                self.language.get_or_insert_with(|| languages.source.clone());
            }
            Format::Derived if self.retrieve.is_some() => _ = self.top.get_or_insert(TOP),
            _ => {}
        }
    }
}

const TOP: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derived<'a> {
    Translate { corpus: &'a str, with: &'a ModelRef },
    Retrieve { corpus: &'a str, like: &'a str, top: usize, limit: Option<usize> },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Jsonl,
    Parallel,
    Csv,
    Tsv,
    Bcontrast,
    Bmeld,
    Dailydialog,
    Taskmaster,
    Msctd,
    WmtChat,
    /// English-German text from the built-in seeded grammar.
    Synthetic,
    /// No format was written: see [`Source::derived`].
    #[default]
    #[serde(skip_deserializing)]
    Derived,
}

impl Format {
    pub fn is_derived(&self) -> bool {
        *self == Self::Derived
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What is done to a source's text before training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "cleaning such as {max_words: 80}")]
pub struct Clean {
    /// Whether repeated turns are dropped. By default, only repeated sentence pairs are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deduplicate: Option<bool>,
    /// Drops turns with more words than this on either side; 0 sets no limit. By default, sentence
    /// pairs may have 80 words, and chat turns any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_words: Option<usize>,
    /// Whether the text that the model reads is normalised. By default it is, except for an
    /// imported model. The text that the model learns to write never is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normalize: Option<bool>,
}

/// A longer sentence pair is most often a misaligned paragraph.
const MAX_PAIR_WORDS: usize = 80;

impl Clean {
    /// The most words on one side of a sentence pair, or else of a chat's turn.
    pub fn word_limit(&self, is_pair: bool) -> Option<usize> {
        self.max_words.or(is_pair.then_some(MAX_PAIR_WORDS)).filter(|&most| most > 0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SyntheticKind {
    #[default]
    Chats,
    /// Single sentence pairs.
    Pairs,
}
