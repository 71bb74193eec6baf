//! A file of dialogues, written back in its own format with a model's translations.

use indexmap::IndexMap;
use mmt_spec::{Format, Languages, Source};
use serde::Serialize;
use serde_json::{Map, Value, ser::PrettyFormatter};

use super::formats::{json_error, json_line};
use super::sink::{conform, tidy};
use super::table::{Groups, Table};
use super::{Lines, Reader, bcontrast, in_dialogue};
use crate::{Dialogue, Error, TurnId};

/// How many turns of `jsonl` are held at a time.
const BATCH_TURNS: usize = 1024;

/// Writes a file back with a new translation for each turn that is spoken in the source language.
///
/// `translate` must answer once for each such turn of the chats that it is given, in any order.
pub fn fill<E: From<Error>>(
    source: &Source,
    languages: &Languages,
    lines: Lines,
    mut translate: impl FnMut(&[Dialogue]) -> Result<Vec<(TurnId, String)>, E>,
    write: impl FnMut(&str) -> Result<(), E>,
) -> Result<(), E> {
    let translate = |dialogues: &[Dialogue]| {
        let mut answers = translate(dialogues)?;
        answers.sort_by_key(|(id, _)| *id);
        let wanted = dialogues.iter().enumerate().flat_map(|(dialogue, chat)| {
            chat.spoken_turns(&languages.source).map(move |turn| TurnId { dialogue, turn })
        });
        if !answers.iter().map(|(id, _)| *id).eq(wanted) {
            return Err(
                Error::invalid("the model's translations are not of this file's turns").into()
            );
        }
        Ok(answers.into_iter().map(|(_, text)| text).collect())
    };
    Filler { source, languages, translate, write }.fill(lines)
}

/// Sets the translation of each turn that is spoken in the source language, and keeps all else.
pub struct Filler<'a, T, W> {
    pub source: &'a Source,
    pub languages: &'a Languages,
    /// Gives a translation for each turn of [`Dialogue::spoken_in`].
    pub translate: T,
    /// Takes the new file, piece by piece.
    pub write: W,
}

impl<E, T, W> Filler<'_, T, W>
where
    E: From<Error>,
    T: FnMut(&[Dialogue]) -> Result<Vec<String>, E>,
    W: FnMut(&str) -> Result<(), E>,
{
    pub fn fill(mut self, lines: Lines) -> Result<(), E> {
        match self.source.format {
            Format::Jsonl => self.jsonl(lines),
            Format::Bcontrast => self.bcontrast(lines),
            Format::Bmeld | Format::WmtChat => self.table(lines),
            Format::Csv | Format::Tsv if self.source.language_pair().is_none() => self.table(lines),
            format => Err(E::from(Error::invalid(format_args!(
                "this {format} file has no dialogues with a place for translations; \
                 make it jsonl with `mmtctl data convert`"
            )))),
        }
    }

    fn jsonl(&mut self, mut lines: Lines) -> Result<(), E> {
        loop {
            let (mut dialogues, mut values, mut turns) = (Vec::new(), Vec::new(), 0);
            while turns < BATCH_TURNS && lines.advance_to_text()? {
                let dialogue = self.prepare(json_line(&lines)?).map_err(|why| lines.error(why))?;
                turns += dialogue.turns.len().max(1);
                dialogues.push(dialogue);
                values.push(json_line::<Value>(&lines)?);
            }
            if dialogues.is_empty() {
                return Ok(());
            }
            for (dialogue, turn, text) in self.translations(&dialogues)? {
                let keys = values[dialogue].pointer_mut(&format!("/turns/{turn}"));
                let keys = keys.and_then(Value::as_object_mut);
                let cause = "a dialogue up to here, or a turn of it, is a list and not an object";
                keys.ok_or_else(|| lines.error(cause))?.insert("translation".into(), text.into());
            }
            values.iter().try_for_each(|value| (self.write)(&format!("{value}\n")))?;
        }
    }

    fn bcontrast(&mut self, mut lines: Lines) -> Result<(), E> {
        let (json, file) = (lines.whole()?, &lines.file);
        let dialogues = self.prepare_all(file, bcontrast::parse(file, &json)?)?;
        let mut value: IndexMap<String, Vec<Map<_, _>>> =
            serde_json::from_str(&json).map_err(json_error(file))?;
        for (dialogue, turn, text) in self.translations(&dialogues)? {
            value[dialogue][turn].insert("target".into(), text.into());
        }
        let mut json = Vec::new();
        let as_published = PrettyFormatter::with_indent(b"    ");
        let written =
            value.serialize(&mut serde_json::Serializer::with_formatter(&mut json, as_published));
        written.map_err(json_error(file))?;
        (self.write)(&(String::from_utf8_lossy(&json) + "\n"))
    }

    fn table(&mut self, lines: Lines) -> Result<(), E> {
        let reader = Reader::new(self.source, Some(self.languages));
        let mut table = Table::open(lines, &reader)?;
        let line_end = if table.lines.is_crlf() { "\r\n" } else { "\n" };
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let (mut groups, mut open) = (Vec::new(), Groups::default());
        while let Some(row) = table.next_row()? {
            if open.is_ended_by(&row.dialogue, self.source) {
                groups.extend(std::mem::take(&mut open).into_dialogues());
            }
            open.add(row.dialogue, row.order, (rows.len(), row.turn));
            bytes += row.cells.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>();
            table.lines.check_held(bytes)?;
            rows.push(row.cells);
        }
        groups.extend(open.into_dialogues());
        let (places, dialogues): (Vec<Vec<usize>>, Vec<_>) = (groups.into_iter())
            .map(|(id, rows)| {
                let (places, turns) = rows.into_iter().unzip();
                (places, Dialogue::chat(id, turns))
            })
            .unzip();
        let dialogues = self.prepare_all(&table.lines.file, dialogues)?;

        let added = table.header.len();
        if table.layout.translation.is_none() {
            table.header.push(table.headers.translation.take().unwrap_or("translation".into()));
            rows.iter_mut().for_each(|row| row.push(String::new()));
        }
        for (dialogue, turn, text) in self.translations(&dialogues)? {
            let row = &mut rows[places[dialogue][turn]];
            let (_, _, place) = table.layout.sides(row, self.source);
            // After a space, a spreadsheet sees no formula. Readers trim it.
            let guard = if text.starts_with(['=', '+', '-', '@']) { " " } else { "" };
            row[place.unwrap_or(added)] = format!("{guard}{text}");
        }

        // With a BOM it reads as UTF-8 under the same options as before, and in a spreadsheet.
        if !table.lines.is_plain_utf8 {
            (self.write)("\u{feff}")?;
        }
        let body = [table.header].into_iter().chain(rows).map(|row| table.dialect.join(&row));
        (table.title.into_iter().chain(body)).try_for_each(|line| (self.write)(&(line + line_end)))
    }

    fn prepare(&self, mut dialogue: Dialogue) -> Result<Dialogue, String> {
        tidy(&mut dialogue, self.source);
        conform(&mut dialogue, Some(self.languages))?;
        // A pair would count as spoken in either language, but its `text` is never overwritten.
        Ok(Dialogue::chat(dialogue.id, dialogue.turns))
    }

    fn prepare_all(
        &self,
        file: &str,
        dialogues: impl IntoIterator<Item = Dialogue>,
    ) -> Result<Vec<Dialogue>, Error> {
        let prepare = |dialogue: Dialogue| {
            let id = dialogue.id.clone();
            self.prepare(dialogue).map_err(in_dialogue(file, &id))
        };
        dialogues.into_iter().map(prepare).collect()
    }

    /// Each new translation, after the places of its dialogue and of its turn.
    fn translations(&mut self, dialogues: &[Dialogue]) -> Result<Vec<(usize, usize, String)>, E> {
        let texts = (self.translate)(dialogues)?;
        let language = &self.languages.source;
        let places = dialogues.iter().enumerate().flat_map(|(place, dialogue)| {
            let spoken = dialogue.turns.iter().enumerate();
            spoken
                .filter(|(_, turn)| turn.language == *language)
                .map(move |(turn, _)| (place, turn))
        });
        Ok(places.zip(texts).map(|((dialogue, turn), text)| (dialogue, turn, text)).collect())
    }
}
