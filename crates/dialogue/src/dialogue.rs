//! The one type that every reader produces.

use std::fmt;

use mmt_spec::Languages;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

const MAX_TURNS: usize = 10_000;

/// Turns in the order in which they were said. It serialises as a line of the `jsonl` format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Line")]
pub struct Dialogue {
    /// Where a file gives none, a reader makes one from a hash of the dialogue's text.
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
        let has = |field: &Option<String>| field.as_ref().is_some_and(|it| !it.trim().is_empty());
        match turns {
            [turn] if has(&turn.translation) && !has(&turn.speaker) => Self::Pair,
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
    /// What `text` says in the job's other language.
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
        self.spoken_turns(language).map(move |turn| {
            let [source, target] = self.turns[turn].sides(language);
            (source, Some(target).filter(|target| !target.is_empty()))
        })
    }

    /// The indexes of the turns that [`Dialogue::spoken_in`] gives.
    pub fn spoken_turns<'a>(&'a self, language: &'a str) -> impl Iterator<Item = usize> {
        (0..self.turns.len())
            .filter(move |&turn| self.turns[turn].language == language || self.is_pair())
    }

    /// Does for a dialogue from elsewhere what a reader does for those of a file: it spells each
    /// turn's language as `languages` does, and refuses any other language and too many turns.
    pub fn match_languages(&mut self, languages: &Languages) -> Result<(), String> {
        self.check_length()?;
        self.turns.iter_mut().try_for_each(|turn| turn.match_language(languages))
    }

    pub(crate) fn check_length(&self) -> Result<(), String> {
        match self.turns.len() {
            0..=MAX_TURNS => Ok(()),
            turns => Err(format!("a dialogue of {turns} turns; the most is {MAX_TURNS}")),
        }
    }
}

/// Names one turn in a slice of dialogues, so that its translation finds the way back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TurnId {
    /// The dialogue's index in the slice.
    pub dialogue: usize,
    /// The turn's index in that dialogue.
    pub turn: usize,
}

impl Turn {
    /// Spells its language as `languages` does, so that `de-DE` becomes `de`. Any other language
    /// is an error.
    pub fn match_language(&mut self, languages: &Languages) -> Result<(), String> {
        let Languages { source, target } = languages;
        let own = languages.find(&self.language).ok_or_else(|| {
            format!("text in {:?}, but the languages are {source} and {target}", self.language)
        })?;
        if self.language != own {
            own.clone_into(&mut self.language);
        }
        Ok(())
    }

    /// Its text in the source and in the target language. A side that it lacks is empty.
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
