//! The one type that every reader produces.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

/// Turns in the order in which they were said. It serialises as a line of the `jsonl` format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(expecting = "a dialogue such as {\"id\": \"d1\", \"turns\": [...]}")]
pub struct Dialogue {
    /// Where a file gives none, the dialogue's number in its source, from 1.
    #[serde(default, deserialize_with = "id")]
    pub id: String,
    pub turns: Vec<Turn>,
}

/// Unknown keys are refused, since a misspelt `translation` would pass for a monolingual turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a turn such as {\"language\": \"en\", \"text\": \"Hi!\"}"
)]
pub struct Turn {
    #[serde(default, deserialize_with = "name", skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// The language of `text`.
    pub language: String,
    pub text: String,
    /// The same in the job's other language.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub translation: Option<String>,
}

/// Exports often number their dialogues and speakers.
fn name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Null => Ok(None),
        Value::String(name) => Ok(Some(name)),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(de::Error::custom("`id` and `speaker` take text or a number")),
    }
}

fn id<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    name(input).map(Option::unwrap_or_default)
}

impl Dialogue {
    /// A sentence pair whose `text` is in `language`.
    pub(crate) fn pair(language: &str, text: &str, translation: &str) -> Self {
        let turn = Turn {
            speaker: None,
            language: language.into(),
            text: text.into(),
            translation: Some(translation.into()),
        };
        Self { id: String::new(), turns: vec![turn] }
    }

    /// Nobody speaks a sentence pair, so it counts as spoken in both of its languages.
    pub fn is_pair(&self) -> bool {
        matches!(&self.turns[..], [Turn { speaker: None, translation: Some(_), .. }])
    }

    /// The turns that a model from `language` translates: each one's text and reference.
    pub fn spoken_in<'a>(
        &'a self,
        language: &'a str,
    ) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let spoken =
            self.turns.iter().filter(move |turn| turn.language == language || self.is_pair());
        spoken.map(move |turn| {
            let [source, target] = turn.sides(language);
            (source, Some(target).filter(|target| !target.is_empty()))
        })
    }
}

impl Turn {
    /// Its text by [`Side`], empty where it has none.
    pub fn sides(&self, source_language: &str) -> [&str; 2] {
        let translation = self.translation.as_deref().unwrap_or_default();
        if self.language == source_language {
            [&self.text, translation]
        } else {
            [translation, &self.text]
        }
    }
}

/// One of a job's two languages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Source,
    Target,
}

impl Side {
    /// Its place in an array that has a value for each side.
    pub fn index(self) -> usize {
        self as usize
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["source", "target"][self.index()])
    }
}
