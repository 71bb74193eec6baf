//! The formats that hold one dialogue a line. Blank lines are skipped.

use super::{Sink, lines::Lines};
use crate::{Dialogue, Result, Turn};

pub(super) fn jsonl(mut lines: Lines, sink: &mut Sink) -> Result<()> {
    while let Some(line) = lines.next_with_text()? {
        let dialogue = serde_json::from_str(&line).map_err(|cause| {
            let hint = if cause.is_data() { "" } else { "; jsonl has one whole dialogue a line" };
            lines.error(format_args!("{}{hint}", describe(&cause)))
        })?;
        sink.dialogue(dialogue, |cause| lines.error(cause))?;
    }
    Ok(())
}

/// A JSON error without its line, which the caller puts after the file's name.
pub(super) fn describe(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column ", error.line()), " at column ")
}

/// Quotes are text, and columns after the second are ignored.
pub(super) fn tsv(mut lines: Lines, language: &str, sink: &mut Sink) -> Result<()> {
    while let Some(line) = lines.next_with_text()? {
        let mut fields = line.split('\t');
        let (Some(text), Some(translation)) = (fields.next(), fields.next()) else {
            return Err(
                lines.error("no tab; tsv has a sentence, a tab and its translation on each line")
            );
        };
        sink.pair(language, text, translation)?;
    }
    Ok(())
}

/// Two speakers take turns. Labels may follow the last utterance, after a tab.
pub(super) fn dailydialog(mut lines: Lines, language: &str, sink: &mut Sink) -> Result<()> {
    const END: &str = "__eou__";
    while let Some(line) = lines.next_with_text()? {
        let Some((most, last)) = line.rsplit_once(END) else {
            return Err(
                lines.error(format_args!("no {END}; dailydialog has one after each utterance"))
            );
        };
        let last = last.split('\t').next().filter(|text| !text.trim().is_empty());
        let turns =
            most.split(END).chain(last).zip(["A", "B"].iter().cycle()).map(|(text, &speaker)| {
                Turn {
                    speaker: Some(speaker.into()),
                    language: language.into(),
                    text: text.into(),
                    translation: None,
                }
            });
        sink.dialogue(Dialogue { id: String::new(), turns: turns.collect() }, |cause| {
            lines.error(cause)
        })?;
    }
    Ok(())
}
