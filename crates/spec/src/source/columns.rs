//! What the columns of a `csv` or `tsv` file hold.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Columns {
    /// For sentence pairs, the languages of the columns from the left, with `_` for a column to
    /// skip. If the file has a header that names the two languages, that picks the columns.
    Languages(Vec<String>),
    /// For a chat export, the header of each column that is used.
    Named(Box<Headers>),
}

impl Columns {
    /// In a list of languages, it stands for a column that is not read.
    pub const SKIP: &str = "_";

    /// The languages that such a list names, each after the index of its column.
    pub fn languages(list: &[String]) -> impl Iterator<Item = (usize, &str)> {
        list.iter().map(String::as_str).enumerate().filter(|(_, name)| *name != Self::SKIP)
    }
}

/// The header of the column that holds each part of a turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Headers {
    /// The id of the chat that a row belongs to. Without it, each row is a dialogue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialogue: Option<String>,
    /// Who wrote the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// The language of the message. Without it, all rows are in the source's `language`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// The message.
    pub text: String,
    /// The message in the other language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub translation: Option<String>,
    /// Numbers or times that order a dialogue's turns. Without it, they keep the file's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
}

impl<'de> Deserialize<'de> for Columns {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Shape)
    }
}

struct Shape;

impl<'de> Visitor<'de> for Shape {
    type Value = Columns;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("languages such as [en, de], or headers such as {text: Message}")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Columns, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Columns::Languages)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Columns, A::Error> {
        Box::deserialize(de::value::MapAccessDeserializer::new(map)).map(Columns::Named)
    }
}
