//! BConTrasT: one JSON object from dialogue ids to turns.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::json;
use crate::dialogue::{Dialogue, Turn};
use crate::error::Result;
use crate::lines::Lines;
use crate::sink::{Flow, Origin, Sink};

#[derive(Deserialize)]
#[serde(expecting = "a turn with `speaker`, `source` and `target`")]
struct Utterance {
    speaker: Speaker,
    source: String,
    /// The key must be present, though it may be empty or null.
    #[serde(deserialize_with = "Option::deserialize")]
    target: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Speaker {
    Agent,
    Customer,
}

impl From<Utterance> for Turn {
    fn from(Utterance { speaker, source, target }: Utterance) -> Self {
        let (speaker, language) = match speaker {
            Speaker::Agent => ("agent", "en"),
            Speaker::Customer => ("customer", "de"),
        };
        Self {
            speaker: Some(speaker.into()),
            language: language.into(),
            text: source,
            translation: target,
        }
    }
}

/// Keeps the file's order, and refuses the repeated id that a plain map would swallow.
#[derive(Default)]
struct Dialogues(IndexMap<String, Vec<Utterance>>);

impl<'de> Deserialize<'de> for Dialogues {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Dialogues {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object from dialogue ids to lists of turns")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(id) = map.next_key::<String>()? {
            if self.0.contains_key(&id) {
                return Err(de::Error::custom(format_args!("a second dialogue {id:?}")));
            }
            self.0.insert(id, map.next_value()?);
        }
        Ok(self)
    }
}

pub(crate) fn parse(file: &str, text: &str) -> Result<impl Iterator<Item = Dialogue> + use<>> {
    let Dialogues(dialogues) = serde_json::from_str(text).map_err(json::error(file))?;
    Ok(dialogues.into_iter().map(|(id, utterances)| {
        Dialogue::chat(id, utterances.into_iter().map(Turn::from).collect())
    }))
}

pub(super) fn read(mut lines: Lines, sink: &mut Sink) -> Flow {
    let text = lines.whole()?;
    let origin = Origin::file(&lines.file);
    parse(&lines.file, &text)?.try_for_each(|dialogue| sink.dialogue(dialogue, origin))
}
