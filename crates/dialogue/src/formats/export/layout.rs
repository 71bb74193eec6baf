//! Which cell of a row holds which part of a turn.

use std::borrow::Cow;

use mmt_spec::{Format, Headers, Source};

use crate::dialogue::Turn;
use crate::table::Row;

/// BMELD's authors have these three speak Chinese, and everyone else English.
const CHINESE_SPEAKERS: [&str; 3] = ["Ross", "Joey", "Rachel"];

/// The places of the columns that [`Headers`] names.
pub(crate) struct Layout {
    pub dialogue: Option<usize>,
    speaker: Option<usize>,
    language: Option<usize>,
    text: usize,
    pub translation: Option<usize>,
    pub order: Option<usize>,
    /// The WMT files name the language of each translation.
    pub target_language: Option<usize>,
    /// What the column of translations is called, or would be if the file had one.
    pub translation_header: String,
}

/// The sets of headers that a public format has had.
pub(super) fn published(format: Format) -> Vec<Headers> {
    let headers = |names: [&str; 5]| {
        let [dialogue, speaker, language, text, translation] =
            names.map(|name| Some(name.to_owned()).filter(|name| !name.is_empty()));
        let text = text.unwrap_or_default();
        Headers { dialogue, speaker, language, text, translation, order: None }
    };
    let wmt = |speaker, text, translation| {
        headers(["doc_id", speaker, "source_language", text, translation])
    };
    match format {
        Format::Bmeld => {
            let order = Some("Utterance_ID".into());
            vec![Headers {
                order,
                ..headers(["Dialogue_ID", "Speaker", "", "Utterance", "Target"])
            }]
        }
        // 2024, then 2022.
        _ => vec![
            wmt("sender", "source", "reference"),
            wmt("translation_direction", "source_segment", "pe_segment"),
        ],
    }
}

/// Why a row is not the header. The fewer faults, the likelier it was meant to be.
pub(super) type Faults = Vec<String>;

impl Layout {
    pub(super) fn find(headers: &Headers, row: &[String], format: Format) -> Result<Self, Faults> {
        // WMT's blind test sets have no column of translations.
        let is_wmt = format == Format::WmtChat;
        let target_language = is_wmt.then(|| "target_language".to_owned());
        let mut faults = Faults::new();
        let mut find = |name: Option<&String>, is_needed: bool| match (name, places(row, name?)) {
            (_, places) if places.len() == 1 => Some(places[0]),
            (name, places) => {
                let count = if places.is_empty() { "no" } else { "more than one" };
                if is_needed || !places.is_empty() {
                    faults.push(format!("{count} column {:?}", name?));
                }
                None
            }
        };
        let layout = Self {
            dialogue: find(headers.dialogue.as_ref(), true),
            speaker: find(headers.speaker.as_ref(), true),
            language: find(headers.language.as_ref(), true),
            text: find(Some(&headers.text), true).unwrap_or_default(),
            translation: find(headers.translation.as_ref(), !is_wmt),
            order: find(headers.order.as_ref(), true),
            target_language: find(target_language.as_ref(), false),
            translation_header: headers.translation.clone().unwrap_or("translation".into()),
        };
        if faults.is_empty() { Ok(layout) } else { Err(faults) }
    }

    /// Rows with translations, but with no dialogues and no speakers, are sentence pairs.
    pub fn holds_pairs(&self) -> bool {
        self.dialogue.is_none() && self.speaker.is_none() && self.translation.is_some()
    }

    /// Jobs of the two directions call different columns of pairs `text`, and must slice them
    /// alike. So the left one of the two names a pair.
    pub fn is_named_by_translation(&self) -> bool {
        self.holds_pairs() && self.language.is_none() && self.translation < Some(self.text)
    }

    pub fn turn(&self, row: &Row, source: &Source) -> Turn {
        let (language, text, translation) = self.sides(row, source);
        Turn {
            speaker: self.speaker.map(|place| row.cell(place).into()),
            language: language.trim().into(),
            text: row.cell(text).into(),
            translation: translation.map(|place| row.cell(place).into()),
        }
    }

    /// The language that a row is spoken in, and the places of its text and its translation.
    pub fn sides<'a>(
        &self,
        row: &'a Row,
        source: &'a Source,
    ) -> (Cow<'a, str>, usize, Option<usize>) {
        let is_chinese = |speaker: usize| CHINESE_SPEAKERS.contains(&row.cell(speaker).trim());
        let language = match (source.format, self.translation) {
            (Format::Bmeld, Some(chinese)) if self.speaker.is_some_and(is_chinese) => {
                return ("zh".into(), chinese, Some(self.text));
            }
            (Format::Bmeld, _) => Some("en".into()),
            _ => self
                .language
                .map(|place| row.cell(place))
                .or(source.language.as_deref().map(Cow::from)),
        };
        (language.unwrap_or_default(), self.text, self.translation)
    }
}

/// The cells that equal `name`, or else those that differ only in case and in word breaks.
fn places(row: &[String], name: &str) -> Vec<usize> {
    let equal = |key: fn(&str) -> String| -> Vec<usize> {
        let name = key(name);
        (0..row.len()).filter(|&place| key(&row[place]) == name).collect()
    };
    Some(equal(|text| text.trim().into()))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| equal(loose))
}

/// A header without its case and its word breaks.
pub(crate) fn loose(header: &str) -> String {
    header.replace(|c: char| c.is_whitespace() || "_-".contains(c), "").to_lowercase()
}
