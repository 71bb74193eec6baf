//! Which cell of a row holds which part of a turn.

use std::borrow::Cow;

use mmt_spec::{Format, Headers, Source};

use crate::dialogue::Turn;
use crate::names::loose;
use crate::slice;
use crate::table::Row;

/// BMELD's authors have these three speak Chinese, and everyone else English.
const CHINESE_SPEAKERS: [&str; 3] = ["Ross", "Joey", "Rachel"];

/// The places of the columns that [`Headers`] names.
pub(crate) struct Layout {
    pub dialogue: Option<usize>,
    pub speaker: Option<usize>,
    pub language: Option<usize>,
    text: usize,
    pub translation: Option<usize>,
    pub order: Option<usize>,
    /// The WMT files name the language of each translation.
    pub target_language: Option<usize>,
    /// What the column of translations is called, or would be if the file had one.
    pub translation_header: String,
    /// The languages of the columns `text` and `translation`, where each holds one language.
    pub languages: Option<[String; 2]>,
    /// The column of each key of `where`.
    pub tested: Vec<usize>,
    /// Jobs of the two directions call different columns of pairs `text`, and must slice them
    /// alike. So a language or else the left one of the two names a pair.
    pub is_named_by_translation: bool,
}

/// The sets of headers that a public format has had.
pub(super) fn published(format: Format) -> Vec<Headers> {
    let headers = |names: [&str; 5]| {
        let [dialogue, speaker, language, text, translation] =
            names.map(|name| Some(name.to_owned()).filter(|name| !name.is_empty()));
        let text = text.unwrap_or_default();
        Headers { dialogue, speaker, language, text, translation, ..Headers::default() }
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
pub(crate) type Faults = Vec<String>;

impl Layout {
    /// With `may_add_translations`, the row need not have their column.
    pub fn find(
        headers: &Headers,
        row: &[String],
        source: &Source,
        may_add_translations: bool,
    ) -> Result<Self, Faults> {
        // WMT's blind test sets have no column of translations.
        let is_wmt = source.format == Format::WmtChat;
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
        let (text, translation) = headers.sides();
        let languages: Option<[String; 2]> =
            Vec::from_iter(headers.by_language.keys().cloned()).try_into().ok();
        let needs_translations = languages.is_some() || !(is_wmt || may_add_translations);
        let column = |key| headers.of_role(key).filter(|_| !row.contains(&key.to_owned()));
        let mut layout = Self {
            dialogue: find(headers.dialogue.as_ref(), true),
            speaker: find(headers.speaker.as_ref(), true),
            language: find(headers.language.as_ref(), true),
            text: find(Some(text), true).unwrap_or_default(),
            translation: find(translation, needs_translations),
            order: find(headers.order.as_ref(), true),
            target_language: find(target_language.as_ref(), false),
            translation_header: translation.cloned().unwrap_or("translation".into()),
            languages,
            tested: (source.conditions.keys())
                .filter_map(|key| find(Some(column(key.as_str()).unwrap_or(key)), true))
                .collect(),
            is_named_by_translation: false,
        };
        layout.is_named_by_translation = layout.holds_pairs()
            && layout.language.is_none()
            && match &layout.languages {
                Some(both) => {
                    slice::is_named_by_translation(both.each_ref().map(|it| source.rename(it)))
                        != source
                            .language
                            .as_ref()
                            .is_some_and(|it| layout.side(it, source) == Some(1))
                }
                None => layout.translation < Some(layout.text),
            };
        if faults.is_empty() { Ok(layout) } else { Err(faults) }
    }

    /// Rows with translations, but with no dialogues and no speakers, are sentence pairs.
    pub fn holds_pairs(&self) -> bool {
        self.dialogue.is_none() && self.speaker.is_none() && self.translation.is_some()
    }

    /// Which of its two `languages` a label means.
    fn side(&self, label: &str, source: &Source) -> Option<usize> {
        let both = self.languages.as_ref()?.each_ref().map(|it| source.rename(it));
        mmt_language::find(source.rename(label.trim()), &both)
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
        &'a self,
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
        let Some(([first, second], other)) = self.languages.as_ref().zip(self.translation) else {
            return (language.unwrap_or_default(), self.text, self.translation);
        };
        match language.as_deref().map_or(Some(0), |label| self.side(label, source)) {
            Some(0) => (first.as_str().into(), self.text, Some(other)),
            Some(_) => (second.as_str().into(), other, Some(self.text)),
            None => (language.unwrap_or_default(), self.text, Some(other)),
        }
    }
}

/// The cells that equal `name`, or else those that differ only in case and in word breaks, or else
/// the one that has this number, from 1.
pub(crate) fn places(row: &[String], name: &str) -> Vec<usize> {
    let equal = |key: fn(&str) -> String| {
        let name = key(name);
        let found = Vec::from_iter((0..row.len()).filter(|&place| key(&row[place]) == name));
        Some(found).filter(|found| !found.is_empty())
    };
    let numbered = || name.parse::<usize>().ok().filter(|it| (1..=row.len()).contains(it));
    (equal(|text| text.trim().into()).or_else(|| equal(loose)))
        .unwrap_or_else(|| Vec::from_iter(numbered().map(|number| number - 1)))
}
