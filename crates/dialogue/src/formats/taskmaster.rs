//! Taskmaster: a JSON list of conversations, or single conversations one after another.

use serde::Deserialize;

use super::json;
use crate::dialogue::{Dialogue, Turn};
use crate::lines::Lines;
use crate::sink::{Flow, Origin, Sink};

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

pub(super) fn read(mut lines: Lines, language: &str, sink: &mut Sink) -> Flow {
    let text = lines.whole()?;
    let conversations: serde_json::Result<Vec<Conversation>> = if text.trim_start().starts_with('[')
    {
        serde_json::from_str(&text)
    } else {
        serde_json::Deserializer::from_str(&text).into_iter().collect()
    };
    for conversation in conversations.map_err(json::error(&lines.file))? {
        let turns = conversation.utterances.into_iter().map(|Utterance { speaker, text }| Turn {
            // The releases differ in case.
            speaker: Some(speaker.to_lowercase()),
            language: language.into(),
            text,
            translation: None,
        });
        let dialogue = Dialogue::chat(conversation.conversation_id, turns.collect());
        sink.dialogue(dialogue, Origin::file(&lines.file))?;
    }
    Ok(())
}
