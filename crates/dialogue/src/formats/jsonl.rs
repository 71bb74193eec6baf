//! `jsonl`: a dialogue or a record on each line that is not blank.

use indexmap::IndexMap;
use mmt_spec::Source;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::json;
use super::records::{Node, Records};
use crate::dialogue::Dialogue;
use crate::error::Result;
use crate::lines::Lines;
use crate::screen::Screen;
use crate::sink::{Flow, Origin, Sink};

pub(super) fn read(mut lines: Lines, source: &Source, sink: &mut Sink) -> Flow {
    let file = lines.file.clone();
    let mut records = Records::new(&file, source, false);
    // The first whole line shows whether the file has mmt's own dialogues.
    let mut has_dialogues = source.columns.as_ref().map(|_| false);
    while lines.advance_to_text()? {
        if has_dialogues.is_none() {
            let keys = json::parse::<IndexMap<String, IgnoredAny>>(lines.line());
            has_dialogues = keys.ok().map(|keys| keys.contains_key("turns"));
        }
        if has_dialogues == Some(false) {
            match record(lines.line()) {
                Ok(record) => records.add(record, lines.number, sink)?,
                Err(cause) => sink.screen.reject(&file, lines.number, cause)?,
            }
        } else if source.language.is_some() {
            return Err(lines
                .error("each turn names its language, so leave out `language`")
                .into());
        } else if let Some((dialogue, _)) = screened(&lines, &mut sink.screen)? {
            sink.dialogue(dialogue, Origin::line(&lines))?;
        }
    }
    records.finish(sink)
}

fn record(line: &str) -> Result<Node, String> {
    Node::of_json(json::parse(line)?, 0)
}

/// The dialogue on the line last read, unless all of it is left out, and the places that its turns
/// have in the line.
pub(crate) fn screened(
    lines: &Lines,
    screen: &mut Screen,
) -> Result<Option<(Dialogue, Vec<usize>)>> {
    let keys = || (!screen.filter.is_empty()).then(|| record(lines.line())).transpose();
    let (mut dialogue, keys) = match dialogue(lines.line()).and_then(|it| Ok((it, keys()?))) {
        Ok(both) => both,
        Err(cause) => return screen.reject(&lines.file, lines.number, cause).map(|()| None),
    };
    let Some(keys) = keys else {
        let places = Vec::from_iter(0..dialogue.turns.len());
        return Ok(Some((dialogue, places)));
    };
    let (mut places, mut is_foreign) = (Vec::new(), false);
    for (place, turn) in std::mem::take(&mut dialogue.turns).into_iter().enumerate() {
        let cell = |_, key: &str| match key {
            "language" => Some(turn.language.clone()),
            "speaker" => Some(turn.speaker.clone().unwrap_or_default()),
            "dialogue" => Some(dialogue.id.clone()),
            path => keys.value(path),
        };
        if screen.keeps(&lines.file, lines.number, cell)? {
            places.push(place);
            dialogue.turns.push(turn);
        } else {
            is_foreign |= screen.is_foreign(&turn.language);
        }
    }
    if is_foreign {
        screen.skipped.filtered += places.len() as u64;
    }
    Ok((!is_foreign && !places.is_empty()).then_some((dialogue, places)))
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

fn dialogue(line: &str) -> Result<Dialogue, String> {
    let mut dialogue: Dialogue = json::parse(line)?;
    // JSON's numbers are rounded beyond 64 bits, which would give two ids the same name.
    let is_rounded = |name: &String| name.contains('e') && name.parse::<f64>().is_ok();
    let speakers = dialogue.turns.iter().filter_map(|turn| turn.speaker.as_ref());
    if speakers.chain([&dialogue.id]).any(is_rounded) {
        let Names { id, turns } = json::parse(line)?;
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
