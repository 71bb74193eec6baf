//! The kinds of file that a source can be.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Each file's name and first bytes tell its format. It is the default for a `path`.
    Auto,
    Jsonl,
    Json,
    Parquet,
    Parallel,
    Csv,
    Tsv,
    Xlsx,
    Tmx,
    Xliff,
    WmtXml,
    Bcontrast,
    Bmeld,
    Dailydialog,
    Taskmaster,
    Msctd,
    WmtChat,
    /// English-German text from the built-in seeded grammar.
    Synthetic,
    /// No format was written: see [`Source::derived`](crate::Source::derived).
    #[default]
    #[serde(skip_deserializing)]
    Derived,
}

impl Format {
    pub fn is_derived(&self) -> bool {
        *self == Self::Derived
    }

    /// Whether its files may be a user's own tables or records, whose `columns` can be named.
    pub fn has_columns(self) -> bool {
        use Format::{Auto, Csv, Json, Jsonl, Parquet, Tsv, Xlsx};
        matches!(self, Auto | Jsonl | Json | Parquet | Csv | Tsv | Xlsx)
    }

    /// Whether its files have rows, records or units that can be left out one by one.
    pub fn has_rows(self) -> bool {
        use Format::{Bmeld, Tmx, WmtChat, WmtXml, Xliff};
        self.has_columns() || matches!(self, Tmx | Xliff | WmtXml | Bmeld | WmtChat)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
