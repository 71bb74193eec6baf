//! Writes a file of dialogues back with a model's translations.
//!
//! The file's own text is copied, and only the translations are replaced in it. So every other
//! value stays as it was written, even a number too large or too exact for a parser to keep.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;
use mmt_spec::{Columns, Format, Languages, Source};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::dialogue::{Dialogue, Kind, TurnId};
use crate::error::{Error, Result};
use crate::formats::export::{Chats, Entry, Export};
use crate::formats::{bcontrast, json, jsonl};
use crate::lines::Lines;
use crate::sink::Origin;
use crate::tidy::Tidier;

/// How many turns of `jsonl` are held at a time.
const BATCH_TURNS: usize = 1024;

/// Writes a file back with a new translation for each turn that is spoken in the source language.
///
/// `translate` must answer once for each such turn of the chats that it is given, in any order.
/// `write` takes the new file, piece by piece.
pub fn fill<E: From<Error>>(
    source: &Source,
    languages: &Languages,
    mut lines: Lines,
    mut translate: impl FnMut(&[Dialogue]) -> Result<Vec<(TurnId, String)>, E>,
    mut write: impl FnMut(&str) -> Result<(), E>,
) -> Result<(), E> {
    let mut tidier = Tidier::new(source, Some(languages));
    let mut finish = |draft: Draft, encode: &dyn Fn(&str) -> String| {
        let is_empty = draft.dialogues.is_empty();
        let translations = if is_empty { Vec::new() } else { translate(&draft.dialogues)? };
        write(&draft.complete(translations, &languages.source, encode)?)
    };
    let as_json = |text: &str| Value::from(text).to_string();
    lines.keep_copy();
    match (source.format, &source.columns) {
        (Format::Jsonl, _) => loop {
            let draft = Draft::of_jsonl(&mut lines, &mut tidier)?;
            if draft.text.is_empty() {
                return Ok(());
            }
            finish(draft, &as_json)?;
        },
        (Format::Bcontrast, _) => finish(Draft::of_bcontrast(lines, &mut tidier)?, &as_json),
        (Format::Bmeld | Format::WmtChat, _) | (_, Some(Columns::Named(_))) => {
            let mut export = Export::open(lines, source)?;
            finish(Draft::of_export(&mut export, source, &mut tidier)?, &|text| {
                // After a space, a spreadsheet sees no formula. Readers trim it.
                let guard = if text.starts_with(['=', '+', '-', '@']) { " " } else { "" };
                export.dialect.write(&format!("{guard}{text}"))
            })
        }
        (format, _) => Err(E::from(Error::invalid(format_args!(
            "this {format} file has no dialogues with a place for translations; \
             make it jsonl with `mmtctl data convert`"
        )))),
    }
}

/// A piece of the file, with its dialogues and the places of their translations.
#[derive(Default)]
struct Draft {
    text: String,
    dialogues: Vec<Dialogue>,
    /// One for each turn of each dialogue.
    slots: Vec<Vec<Slot>>,
    /// Text to put in place of ranges of `text`, whatever the translations are.
    edits: Vec<(Range<usize>, String)>,
}

/// Where a turn's translation goes.
struct Slot {
    /// The old translation in [`Draft::text`], or an empty range.
    span: Range<usize>,
    /// What must be written first, where the turn has no key for a translation yet.
    prefix: String,
}

/// The keys of a JSON object, each with its value as it is written.
type Object<'a> = IndexMap<String, &'a RawValue>;

#[derive(Deserialize)]
struct Turns<'a> {
    #[serde(borrow)]
    turns: Vec<Object<'a>>,
}

impl Slot {
    /// The place of `key` in an object that was parsed from `json`, which starts at `start`.
    fn in_object(object: &Object, key: &str, json: &str, start: usize) -> Self {
        let span = |value: &RawValue| {
            let start = start + value.get().as_ptr().addr() - json.as_ptr().addr();
            start..start + value.get().len()
        };
        if let Some(old) = object.get(key) {
            return Self { span: span(old), prefix: String::new() };
        }
        let end = object.values().map(|value| span(value).end).max().expect("a turn has keys");
        Self { span: end..end, prefix: format!(",\"{key}\":") }
    }
}

impl Draft {
    /// The next batch of lines. Its text is empty at the end of the file.
    fn of_jsonl(lines: &mut Lines, tidier: &mut Tidier) -> Result<Self> {
        let (mut draft, mut count) = (Self::default(), 0);
        while count < BATCH_TURNS && lines.advance_to_text()? {
            let dialogue = jsonl::dialogue(lines)?;
            let Turns { turns } = json::line(lines)?;
            count += turns.len().max(1);
            let (line, start) = (lines.line(), lines.start_in_copy(lines.line()));
            let slots = turns.iter().map(|turn| Slot::in_object(turn, "translation", line, start));
            draft.add(dialogue, slots.collect(), Origin::line(lines), tidier)?;
        }
        Ok(Self { text: lines.take_copy(), ..draft })
    }

    fn of_bcontrast(mut lines: Lines, tidier: &mut Tidier) -> Result<Self> {
        let (text, mut draft) = (lines.whole()?, Self::default());
        let dialogues = bcontrast::parse(&lines.file, &text)?;
        let objects: HashMap<String, Vec<Object>> =
            serde_json::from_str(&text).map_err(json::error(&lines.file))?;
        for dialogue in dialogues {
            let turns = objects[&dialogue.id].iter();
            let slots = turns.map(|turn| Slot::in_object(turn, "target", &text, 0)).collect();
            draft.add(dialogue, slots, Origin::file(&lines.file), tidier)?;
        }
        Ok(Self { text, ..draft })
    }

    fn of_export(export: &mut Export, source: &Source, tidier: &mut Tidier) -> Result<Self> {
        let (mut draft, mut chats) = (Self::default(), Chats::default());
        let (mut dialogues, mut slots) = (Vec::new(), HashMap::new());
        let mut next = Some(Entry::Header);
        while let Some(entry) = next {
            match entry {
                Entry::Header if export.layout.translation.is_none() => {
                    let span = draft.cell(export, export.header.len());
                    draft.edits.push((span, export.layout.translation_header.clone()));
                }
                Entry::Header => {}
                Entry::Turn(record) => {
                    let (.., column) = export.layout.sides(&export.row, source);
                    let span = draft.cell(export, column.unwrap_or(export.header.len()));
                    slots.insert(export.row.line, Slot { span, prefix: String::new() });
                    if chats.are_ended_by(&record, source) {
                        dialogues.extend(chats.take(export)?);
                    }
                    chats.add(record, &export.lines)?;
                }
            }
            next = export.next(tidier)?;
        }
        dialogues.extend(chats.take(export)?);
        for (dialogue, rows) in dialogues {
            let slots = rows.iter().map(|row| slots.remove(&row.line).expect("a turn has a row"));
            let origin = Origin { rows: &rows, ..Origin::file(&export.lines.file) };
            draft.add(dialogue, slots.collect(), origin, tidier)?;
        }
        // With a BOM it reads as UTF-8 under the same options as before, and in a spreadsheet.
        if !export.lines.is_plain_utf8 {
            draft.edits.insert(0, (0..0, "\u{feff}".into()));
        }
        Ok(Self { text: export.lines.take_copy(), ..draft })
    }

    /// The place of a cell of the row last read. A row that lacks it is made wide enough.
    fn cell(&mut self, Export { lines, row, dialect, .. }: &Export, place: usize) -> Range<usize> {
        let start = lines.start_in_copy(&row.text);
        if let Some(span) = row.span(place) {
            return start + span.start..start + span.end;
        }
        let end = start + row.text.len();
        self.edits.push((end..end, dialect.delimiter.to_string().repeat(place + 1 - row.width())));
        end..end
    }

    fn add(
        &mut self,
        mut dialogue: Dialogue,
        slots: Vec<Slot>,
        origin: Origin,
        tidier: &mut Tidier,
    ) -> Result<()> {
        tidier.tidy(&mut dialogue).map_err(|cause| origin.error(&dialogue, 0, cause))?;
        // A pair would count as spoken in either language, but its `text` is never overwritten.
        self.dialogues.push(Dialogue { kind: Kind::Chat, ..dialogue });
        self.slots.push(slots);
        Ok(())
    }

    /// The text with the translations in it, each as `encode` writes it.
    fn complete(
        mut self,
        mut translations: Vec<(TurnId, String)>,
        language: &str,
        encode: &dyn Fn(&str) -> String,
    ) -> Result<String> {
        translations.sort_by_key(|(id, _)| *id);
        let wanted = self.dialogues.iter().enumerate().flat_map(|(dialogue, chat)| {
            chat.spoken_turns(language).map(move |turn| TurnId { dialogue, turn })
        });
        if !translations.iter().map(|(id, _)| *id).eq(wanted) {
            return Err(Error::invalid("the model's translations are not of this file's turns"));
        }
        for (TurnId { dialogue, turn }, text) in translations {
            let Slot { span, prefix } = &self.slots[dialogue][turn];
            self.edits.push((span.clone(), format!("{prefix}{}", encode(&text))));
        }
        // The sort is stable, so a new cell's delimiter stays before its text.
        self.edits.sort_by_key(|(span, _)| span.start);
        let (mut filled, mut copied) = (String::with_capacity(self.text.len()), 0);
        for (span, new) in &self.edits {
            filled.extend([&self.text[copied..span.start], new]);
            copied = span.end;
        }
        Ok(filled + &self.text[copied..])
    }
}
