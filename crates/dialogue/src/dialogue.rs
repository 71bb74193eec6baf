//! The one type that every reader produces.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

/// Turns in the order in which they were said. It serialises as a line of the `jsonl` format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Line")]
pub struct Dialogue {
    /// Where a file gives none, this is the dialogue's number in its source, from 1.
    pub id: String,
    pub kind: Kind,
    pub turns: Vec<Turn>,
}

/// What a reader found a dialogue to be. Adding or removing a translation never changes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Each turn was spoken in its own language.
    #[default]
    Chat,
    /// One sentence and its translation. Nobody spoke it, so it serves both directions.
    Pair,
}

impl Kind {
    /// What the `jsonl` format takes these turns for, where their line does not say.
    fn of_unmarked(turns: &[Turn]) -> Self {
        match turns {
            [Turn { speaker: None, translation: Some(_), .. }] => Self::Pair,
            _ => Self::Chat,
        }
    }
}

/// A line of the `jsonl` format.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "a dialogue such as {\"id\": \"d1\", \"turns\": [...]}")]
struct Line<T = Vec<Turn>> {
    #[serde(default, deserialize_with = "id")]
    id: String,
    /// It is written only where the turns would pass for the other kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    is_pair: Option<bool>,
    turns: T,
}

impl TryFrom<Line> for Dialogue {
    type Error = &'static str;

    fn try_from(Line { id, is_pair, turns }: Line) -> Result<Self, Self::Error> {
        match is_pair {
            None => Ok(Self::unmarked(id, turns)),
            Some(false) => Ok(Self::chat(id, turns)),
            Some(true) if turns.len() == 1 => Ok(Self { id, kind: Kind::Pair, turns }),
            Some(true) => Err("a sentence pair (`is_pair`) has exactly one turn"),
        }
    }
}

impl Serialize for Dialogue {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let is_pair = (self.kind != Kind::of_unmarked(&self.turns)).then(|| self.is_pair());
        Line { id: self.id.clone(), is_pair, turns: &self.turns }.serialize(output)
    }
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
    pub fn chat(id: String, turns: Vec<Turn>) -> Self {
        Self { id, kind: Kind::Chat, turns }
    }

    /// Reads turns as `jsonl` does where a line has no `is_pair`: a lone turn with a translation
    /// and no speaker is a sentence pair.
    pub fn unmarked(id: String, turns: Vec<Turn>) -> Self {
        Self { id, kind: Kind::of_unmarked(&turns), turns }
    }

    /// A sentence pair whose `text` is in `language`.
    pub fn pair(language: &str, text: &str, translation: &str) -> Self {
        let turn = Turn {
            speaker: None,
            language: language.into(),
            text: text.into(),
            translation: Some(translation.into()),
        };
        Self { id: String::new(), kind: Kind::Pair, turns: vec![turn] }
    }

    /// Nobody speaks a sentence pair, so it counts as spoken in both of its languages.
    pub fn is_pair(&self) -> bool {
        self.kind == Kind::Pair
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
