//! Where a corpus's dialogues come from.

mod clean;
mod columns;
mod condition;
mod format;
mod model;
mod word;

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::clean::Clean;
pub use self::columns::{Columns, Headers};
pub use self::condition::Condition;
pub use self::format::Format;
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
    /// What the columns of a table, or the fields of records, hold. By default, their names tell.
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
    /// Whether a table whose `columns` are numbers starts with a header. By default, it does if
    /// its first row has the usual names of columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// The sheet of a workbook, by its name or its number from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// A pattern for the files to read in a zip or tar archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    /// Whose translations to take from `wmt-xml`. By default, each document's first reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub translator: Option<String>,
    /// How to read dates such as 01/02/2024. By default, the other rows of the column must show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// Keeps only the rows whose columns meet these conditions.
    #[serde(rename = "where", skip_serializing_if = "IndexMap::is_empty")]
    pub conditions: IndexMap<String, Condition>,
    /// Whether rows that cannot be read are left out and counted, and are no error.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_bad_rows: bool,
    /// The most that one file may unpack to. By default, 200 times its size, or 256 MiB if that is
    /// more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unpacked_mib: Option<u64>,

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

    /// Gives a format to a source that names files and no format.
    pub fn settle_format(&mut self) {
        let is_made = self.translate.is_some() || self.retrieve.is_some();
        if matches!(self.format, Format::Derived | Format::Auto) && !is_made {
            match (&self.path, self.files.is_empty()) {
                (Some(_), _) => self.format = Format::Auto,
                (None, false) => self.format = Format::Parallel,
                (None, true) => {}
            }
        }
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

/// How to read a date such as 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SyntheticKind {
    #[default]
    Chats,
    /// Single sentence pairs.
    Pairs,
}
