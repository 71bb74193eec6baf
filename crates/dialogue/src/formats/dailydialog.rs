//! DailyDialog: a dialogue on each line, in which two speakers take turns.

use crate::dialogue::{Dialogue, Turn};
use crate::lines::Lines;
use crate::sink::{Flow, Origin, Sink};

const END: &str = "__eou__";

pub(super) fn read(mut lines: Lines, language: &str, sink: &mut Sink) -> Flow {
    while lines.advance_to_text()? {
        let (most, last) = lines.line().rsplit_once(END).ok_or_else(|| {
            lines.error(format_args!("no {END}; dailydialog has one after each utterance"))
        })?;
        // Labels may follow the last utterance, after a tab.
        let last = last.split('\t').next().filter(|text| !text.trim().is_empty());
        let speakers = ["A", "B"].into_iter().cycle();
        let turns = most.split(END).chain(last).zip(speakers).map(|(text, speaker)| Turn {
            speaker: Some(speaker.into()),
            language: language.into(),
            text: text.into(),
            translation: None,
        });
        sink.dialogue(Dialogue::chat(String::new(), turns.collect()), Origin::line(&lines))?;
    }
    Ok(())
}
