//! What the columns of a table, or the fields of records, hold.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::word::Written;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Columns {
    /// For sentence pairs, the languages of the columns from the left, with `_` for a column to
    /// skip. If the file has a header that names the two languages, that picks the columns.
    Languages(Vec<String>),
    /// Each column that is used: its header, its number from 1, or in records the path of a field.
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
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
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The message in the other language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub translation: Option<String>,
    /// Numbers or times that order a dialogue's turns. Without it, they keep the file's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
    /// In place of `text` and `translation`, the column of each of the two languages.
    #[serde(flatten)]
    pub by_language: IndexMap<String, String>,
}

impl Headers {
    /// The columns of the text and of its translation.
    pub fn sides(&self) -> (&String, Option<&String>) {
        match Vec::from_iter(self.by_language.values())[..] {
            [text, translation] => (text, Some(translation)),
            _ => (&self.text, self.translation.as_ref()),
        }
    }

    /// The column of `dialogue`, `speaker`, `language` or `order`.
    pub fn of_role(&self, role: &str) -> Option<&String> {
        match role {
            "dialogue" => self.dialogue.as_ref(),
            "speaker" => self.speaker.as_ref(),
            "language" => self.language.as_ref(),
            "order" => self.order.as_ref(),
            _ => None,
        }
    }

    /// Whether every column is picked by its number.
    pub fn are_numbers(&self) -> bool {
        self.names().all(|name| name.parse::<usize>().is_ok())
    }

    /// Every column that it names.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let (text, translation) = self.sides();
        let others = [&self.dialogue, &self.speaker, &self.language, &self.order];
        [text].into_iter().chain(translation).chain(others.into_iter().flatten())
    }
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

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Columns, A::Error> {
        let mut headers = Headers::default();
        while let Some((key, value)) = map.next_entry::<String, Written>()? {
            let name = value.word::<A::Error>(&key)?;
            match key.as_str() {
                "dialogue" => headers.dialogue = name,
                "speaker" => headers.speaker = name,
                "language" => headers.language = name,
                "text" => headers.text = name.unwrap_or_default(),
                "translation" => headers.translation = name,
                "order" => headers.order = name,
                _ if mmt_language::code(&key).is_some() => {
                    headers.by_language.extend(name.map(|name| (key, name)));
                }
                _ => {
                    return Err(de::Error::custom(format_args!(
                        "unknown field `{key}`; use text, translation, dialogue, speaker, \
                         language, order, or a language such as `en`"
                    )));
                }
            }
        }
        match (headers.by_language.len(), headers.text.is_empty(), &headers.translation) {
            (0, false, _) | (2, true, None) => Ok(Columns::Named(headers.into())),
            (0, true, _) => Err(de::Error::missing_field("text")),
            _ => Err(de::Error::custom("name the columns of two languages, or else of `text`")),
        }
    }
}
