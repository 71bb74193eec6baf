//! Taskmaster: a JSON list of conversations, or single conversations one after another.

use serde::Deserialize;

use super::{Lines, formats::json_error, in_dialogue, sink::Sink};
use crate::{Dialogue, Result, Turn};

#[derive(Deserialize)]
#[serde(expecting = "a conversation with `conversation_id` and `utterances`")]
struct Conversation {
    conversation_id: String,
    utterances: Vec<Utterance>,
}

#[derive(Deserialize)]
#[serde(expecting = "an utterance with `speaker` and `text`")]
struct Utterance {
    speaker: String,
    text: String,
}

pub(super) fn read(mut lines: Lines, language: &str, sink: &mut Sink) -> Result<()> {
    let json = lines.whole()?;
    let conversations: serde_json::Result<Vec<Conversation>> = if json.trim_start().starts_with('[')
    {
        serde_json::from_str(&json)
    } else {
        serde_json::Deserializer::from_str(&json).into_iter().collect()
    };
    for conversation in conversations.map_err(json_error(&lines.file))? {
        let turns = conversation.utterances.into_iter().map(|Utterance { speaker, text }| Turn {
            // The releases differ in case.
            speaker: Some(speaker.to_lowercase()),
            language: language.into(),
            text,
            translation: None,
        });
        let id = conversation.conversation_id;
        let dialogue = Dialogue::chat(id.clone(), turns.collect());
        sink.dialogue(dialogue, in_dialogue(&lines.file, &id))?;
    }
    Ok(())
}
