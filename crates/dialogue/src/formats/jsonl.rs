//! `jsonl`: a dialogue on each line that is not blank.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json;
use crate::dialogue::Dialogue;
use crate::error::Result;
use crate::lines::Lines;
use crate::sink::{Flow, Origin, Sink};

pub(super) fn read(mut lines: Lines, sink: &mut Sink) -> Flow {
    while lines.advance_to_text()? {
        sink.dialogue(dialogue(&lines)?, Origin::line(&lines))?;
    }
    Ok(())
}

/// A line's id and speakers, exactly as they are written.
#[derive(Deserialize)]
struct Names<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    turns: Vec<Speaker<'a>>,
}

#[derive(Deserialize)]
struct Speaker<'a> {
    #[serde(borrow)]
    speaker: Option<&'a RawValue>,
}

/// The dialogue on the line last read.
pub(crate) fn dialogue(lines: &Lines) -> Result<Dialogue> {
    let mut dialogue: Dialogue = json::line(lines)?;
    // JSON's numbers are rounded beyond 64 bits, which would give two ids the same name.
    let is_rounded = |name: &String| name.contains('e') && name.parse::<f64>().is_ok();
    let speakers = dialogue.turns.iter().filter_map(|turn| turn.speaker.as_ref());
    if speakers.chain([&dialogue.id]).any(is_rounded) {
        let Names { id, turns } = json::line(lines)?;
        let digits = |written: Option<&RawValue>| {
            let is_whole = |text: &&str| text.bytes().all(|c| c.is_ascii_digit() || c == b'-');
            written.map(RawValue::get).filter(is_whole).map(String::from)
        };
        dialogue.id = digits(id).unwrap_or(dialogue.id);
        for (turn, Speaker { speaker }) in dialogue.turns.iter_mut().zip(turns) {
            turn.speaker = digits(speaker).or(turn.speaker.take());
        }
    }
    Ok(dialogue)
}
