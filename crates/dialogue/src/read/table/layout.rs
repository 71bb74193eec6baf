//! Which cell of a row holds which part of a turn.

use mmt_spec::{Format, Headers, Source};

use crate::Turn;

/// BMELD's authors have these three speak Chinese, and everyone else English.
const CHINESE_SPEAKERS: [&str; 3] = ["Ross", "Joey", "Rachel"];

/// The places of the columns that [`Headers`] names.
pub(in crate::read) struct Layout {
    pub dialogue: Option<usize>,
    speaker: Option<usize>,
    language: Option<usize>,
    text: usize,
    pub translation: Option<usize>,
    pub order: Option<usize>,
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
    /// With `is_blind`, the column of translations may be absent.
    pub(super) fn find(headers: &Headers, row: &[String], is_blind: bool) -> Result<Self, Faults> {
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
            translation: find(headers.translation.as_ref(), !is_blind),
            order: find(headers.order.as_ref(), true),
        };
        if faults.is_empty() { Ok(layout) } else { Err(faults) }
    }

    pub fn turn(&self, row: &[String], source: &Source) -> Turn {
        let (language, text, translation) = self.sides(row, source);
        Turn {
            speaker: self.speaker.map(|place| row[place].clone()),
            language: language.trim().into(),
            text: row[text].clone(),
            translation: translation.map(|place| row[place].clone()),
        }
    }

    /// The language that a row is spoken in, and the places of its text and its translation.
    pub fn sides<'a>(
        &self,
        row: &'a [String],
        source: &'a Source,
    ) -> (&'a str, usize, Option<usize>) {
        let is_chinese = |speaker: usize| CHINESE_SPEAKERS.contains(&row[speaker].trim());
        let language = match (source.format, self.translation) {
            (Format::Bmeld, Some(chinese)) if self.speaker.is_some_and(is_chinese) => {
                return ("zh", chinese, Some(self.text));
            }
            (Format::Bmeld, _) => Some("en"),
            _ => self.language.map(|place| &*row[place]).or(source.language.as_deref()),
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
    let loose = |text: &str| {
        text.replace(|c: char| c.is_whitespace() || "_-".contains(c), "").to_lowercase()
    };
    Some(equal(|text| text.trim().into()))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| equal(loose))
}
