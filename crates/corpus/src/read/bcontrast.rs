//! BConTrasT: one JSON object from dialogue ids to turns.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::{Sink, formats::describe, lines::Lines};
use crate::{Dialogue, Error, Result, Turn};

/// The file is held in memory.
const MAX_FILE_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
#[serde(expecting = "a turn with `speaker`, `source` and `target`")]
struct Utterance {
    speaker: Speaker,
    source: String,
    /// Must be present, though it may be empty or null.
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

pub(super) fn read(mut lines: Lines, sink: &mut Sink) -> Result<()> {
    lines.max_bytes = MAX_FILE_BYTES;
    let mut json = String::new();
    while let Some(line) = lines.next().transpose()? {
        json.extend([&line, "\n"]);
        if json.len() > MAX_FILE_BYTES {
            return Err(lines.error("the file is over 1 GiB; split it, or use jsonl"));
        }
    }
    let Dialogues(dialogues) = serde_json::from_str(&json)
        .map_err(|cause| Error::at_line(&lines.file, cause.line(), describe(&cause)))?;
    for (id, utterances) in dialogues {
        let turns = utterances.into_iter().map(Turn::from).collect();
        let locate =
            |cause| Error::invalid(format_args!("{}: dialogue {id:?}: {cause}", lines.file));
        sink.dialogue(Dialogue { id: id.clone(), turns }, locate)?;
    }
    Ok(())
}
