//! The formats that hold one dialogue a line. Blank lines are skipped.

use serde::de::DeserializeOwned;

use super::{Lines, sink::Sink};
use crate::{Dialogue, Error, Result, Turn};

pub(super) fn jsonl(mut lines: Lines, sink: &mut Sink) -> Result<()> {
    while lines.advance_to_text()? {
        sink.dialogue(json_line(&lines)?, |cause| lines.error(cause))?;
    }
    Ok(())
}

pub(super) fn json_line<T: DeserializeOwned>(lines: &Lines) -> Result<T> {
    serde_json::from_str(lines.line()).map_err(|cause| {
        let hint = if cause.is_data() { "" } else { "; each line must be one whole dialogue" };
        lines.error(format_args!("{}{hint}", describe(&cause)))
    })
}

/// For `map_err`, where all of `file` is one text of JSON.
pub(super) fn json_error(file: &str) -> impl Fn(serde_json::Error) -> Error {
    move |cause| Error::at_line(file, cause.line().max(1), describe(&cause))
}

/// A JSON error without its line, which goes after the file's name.
fn describe(error: &serde_json::Error) -> String {
    error.to_string().replace(&format!(" at line {} column ", error.line()), " at column ")
}

/// Two speakers take turns. Labels may follow the last utterance, after a tab.
pub(super) fn dailydialog(mut lines: Lines, language: &str, sink: &mut Sink) -> Result<()> {
    const END: &str = "__eou__";
    while lines.advance_to_text()? {
        let Some((most, last)) = lines.line().rsplit_once(END) else {
            return Err(
                lines.error(format_args!("no {END}; dailydialog has one after each utterance"))
            );
        };
        let last = last.split('\t').next().filter(|text| !text.trim().is_empty());
        let speakers = ["A", "B"].into_iter().cycle();
        let turns = most.split(END).chain(last).zip(speakers).map(|(text, speaker)| Turn {
            speaker: Some(speaker.into()),
            language: language.into(),
            text: text.into(),
            translation: None,
        });
        let dialogue = Dialogue::chat(String::new(), turns.collect());
        sink.dialogue(dialogue, |cause| lines.error(cause))?;
    }
    Ok(())
}
