//! What every dialogue passes on its way from a reader: it is tidied, checked, named and sliced.

use mmt_spec::{Languages, Source};

use super::{Reader, Skipped};
use crate::{Dialogue, Error, Result, random::hash};

pub(super) struct Sink<'a> {
    pub reader: &'a Reader<'a>,
    pub skipped: Skipped,
    visit: &'a mut dyn FnMut(Dialogue) -> Result<()>,
    dialogues: usize,
    turns: usize,
}

impl<'a> Sink<'a> {
    pub fn new(reader: &'a Reader<'a>, visit: &'a mut dyn FnMut(Dialogue) -> Result<()>) -> Self {
        Self { reader, skipped: Skipped::default(), visit, dialogues: 0, turns: 0 }
    }

    /// `locate` adds the dialogue's place to what is wrong with it.
    pub fn dialogue(
        &mut self,
        dialogue: Dialogue,
        locate: impl FnOnce(String) -> Error,
    ) -> Result<()> {
        self.admit(dialogue, locate)?.map_or(Ok(()), &mut self.visit)
    }

    pub fn pair(&mut self, language: &str, text: &str, translation: &str) -> Result<()> {
        let (text, translation) = (text.trim(), translation.trim());
        if text.is_empty() && translation.is_empty() {
            return Ok(());
        }
        // It takes its number even if it is dropped, so that `slice` cuts every reading alike.
        let pair = Dialogue::pair(language, text, translation);
        let Some(mut pair) = self.admit(pair, Error::invalid)? else { return Ok(()) };
        if self.reader.keep_incomplete || !(text.is_empty() || translation.is_empty()) {
            // It stays a pair, though its translation be empty.
            pair.turns[0].translation.get_or_insert_default();
            return (self.visit)(pair);
        }
        self.skipped.empty_side += 1;
        Ok(())
    }

    /// Unwinds the reader. [`Reader::scan`] knows by `is_cut_short` that this is no failure.
    pub fn stop<T>(&mut self) -> Result<T> {
        self.skipped.is_cut_short = true;
        Err(Error::invalid("enough has been read"))
    }

    /// Gives the dialogue back if it is in the slice.
    fn admit(
        &mut self,
        mut dialogue: Dialogue,
        locate: impl FnOnce(String) -> Error,
    ) -> Result<Option<Dialogue>> {
        if self.turns >= self.reader.max_turns {
            return self.stop();
        }
        let Reader { source, languages, .. } = *self.reader;
        tidy(&mut dialogue, source);
        if let Err(cause) = conform(&mut dialogue, languages) {
            return Err(locate(cause));
        }
        self.dialogues += 1;
        self.turns += dialogue.turns.len();
        if dialogue.id.is_empty() {
            dialogue.id = self.dialogues.to_string();
        }
        if !in_slice(source, &dialogue.id) {
            return Ok(None);
        }
        if let Some(languages) = languages.filter(|_| self.reader.require_references)
            && let Some((text, _)) = (dialogue.spoken_in(&languages.source))
                .find(|(text, reference)| !text.is_empty() && reference.is_none())
        {
            return Err(locate(format!("no reference for {text:?}")));
        }
        Ok(Some(dialogue))
    }
}

pub(super) fn tidy(dialogue: &mut Dialogue, source: &Source) {
    for turn in &mut dialogue.turns {
        trim(&mut turn.language);
        if let Some(name) = source.language_map.get(&turn.language) {
            turn.language.clone_from(name);
        }
        trim(&mut turn.text);
        for field in [&mut turn.speaker, &mut turn.translation] {
            field.iter_mut().for_each(trim);
            field.take_if(|text| text.is_empty());
        }
    }
}

fn trim(text: &mut String) {
    if text.trim().len() != text.len() {
        *text = text.trim().to_owned();
    }
}

fn in_slice(source: &Source, id: &str) -> bool {
    // 53 bits are exact in an `f64`, so the place stays below 1.
    let place = || (hash(id) >> 11) as f64 / (1_u64 << 53) as f64;
    source.slice.is_none_or(|[start, end]| (start..end).contains(&place()))
}

pub(super) fn conform(
    dialogue: &mut Dialogue,
    languages: Option<&Languages>,
) -> Result<(), String> {
    check_dialogue(dialogue, languages)?;
    languages.map_or(Ok(()), |languages| dialogue.match_languages(languages))
}

pub fn check_dialogue(dialogue: &Dialogue, languages: Option<&Languages>) -> Result<(), String> {
    dialogue.check_length()?;
    dialogue.turns.iter().try_for_each(|turn| check_language(&turn.language, languages))
}

pub(super) fn check_language(language: &str, languages: Option<&Languages>) -> Result<(), String> {
    match languages {
        Some(own @ Languages { source, target }) if own.find(language).is_none() => {
            let remedy = "`language_map:` (or --language-map) renames languages";
            Err(format!(
                "text in {language:?}, but the languages are {source} and {target}; {remedy}"
            ))
        }
        _ => Ok(()),
    }
}
