//! A file's own text, and the places in it where translations go.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::dialogue::{Dialogue, Kind, TurnId};
use crate::error::{Error, Result};
use crate::formats::export::{Entry, Export};
use crate::formats::{bcontrast, json, jsonl};
use crate::lines::Lines;
use crate::screen::Screen;
use crate::sink::{Origin, tidy};

/// How many turns of `jsonl` are held at a time.
const BATCH_TURNS: usize = 1024;

/// A piece of the file, with its dialogues and the places of their translations.
#[derive(Default)]
pub(super) struct Draft {
    pub text: String,
    pub dialogues: Vec<Dialogue>,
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
    pub fn of_jsonl(lines: &mut Lines, screen: &mut Screen) -> Result<Self> {
        let (mut draft, mut count) = (Self::default(), 0);
        while count < BATCH_TURNS && lines.advance_to_text()? {
            let Some((dialogue, places)) = jsonl::screened(lines, screen)? else { continue };
            let Turns { turns } = json::line(lines)?;
            count += turns.len().max(1);
            let (line, start) = (lines.line(), lines.start_in_copy(lines.line()));
            let slots =
                places.iter().map(|&at| Slot::in_object(&turns[at], "translation", line, start));
            draft.add(dialogue, slots.collect(), Origin::line(lines), screen)?;
        }
        Ok(Self { text: lines.take_copy(), ..draft })
    }

    pub fn of_bcontrast(mut lines: Lines, screen: &mut Screen) -> Result<Self> {
        let (text, mut draft) = (lines.whole()?, Self::default());
        let dialogues = bcontrast::parse(&lines.file, &text)?;
        let objects: HashMap<String, Vec<Object>> =
            serde_json::from_str(&text).map_err(json::error(&lines.file))?;
        for dialogue in dialogues {
            let turns = objects[&dialogue.id].iter();
            let slots = turns.map(|turn| Slot::in_object(turn, "target", &text, 0)).collect();
            draft.add(dialogue, slots, Origin::file(&lines.file), screen)?;
        }
        Ok(Self { text, ..draft })
    }

    pub fn of_export(export: &mut Export, screen: &mut Screen) -> Result<Self> {
        let (mut draft, mut dialogues, mut slots) = (Self::default(), Vec::new(), HashMap::new());
        let mut next = if export.has_header { Some(Entry::Header) } else { export.next(screen)? };
        while let Some(entry) = next {
            let (layout, source) = (&export.rows.layout, &export.rows.source);
            match entry {
                Entry::Header if layout.translation.is_none() => {
                    let span = draft.cell(export, export.header.len());
                    draft.edits.push((span, export.dialect.write(&layout.translation_header)));
                }
                Entry::Turn(..) => {
                    let (.., column) = layout.sides(&export.row, source);
                    let span = draft.cell(export, column.unwrap_or(export.header.len()));
                    slots.insert(export.row.line, Slot { span, prefix: String::new() });
                }
                Entry::Header | Entry::Foreign { .. } => {}
            }
            if !matches!(entry, Entry::Header) {
                dialogues.extend(export.rows.gather(entry, screen)?);
            }
            next = export.next(screen)?;
        }
        dialogues.extend(export.rows.take(true, screen)?);
        for (dialogue, rows) in dialogues {
            let slots = rows.iter().map(|row| slots.remove(&row.line).expect("a turn has a row"));
            let origin = Origin { rows: &rows, ..Origin::file(&export.lines.file) };
            draft.add(dialogue, slots.collect(), origin, screen)?;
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
        screen: &mut Screen,
    ) -> Result<()> {
        if !tidy(&mut dialogue, origin, screen)? {
            return Ok(());
        }
        // A pair would count as spoken in either language, but its `text` is never overwritten.
        self.dialogues.push(Dialogue { kind: Kind::Chat, ..dialogue });
        self.slots.push(slots);
        Ok(())
    }

    /// The text with the translations in it, each as `encode` writes it.
    pub fn complete(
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
