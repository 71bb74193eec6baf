//! Makes turns of the rows of a table or of records, and dialogues of the turns.

use mmt_spec::{Format, Source};

use super::chats::{Chats, Key};
use super::layout::Layout;
use crate::dialogue::{Dialogue, Turn};
use crate::error::{Fault, Result};
use crate::order::{Column, Position, Readings};
use crate::screen::Screen;
use crate::sink::{Flow, Origin, Sink, Stop};
use crate::table::Row;

pub(crate) struct Rows {
    pub file: String,
    pub source: Source,
    pub layout: Layout,
    orders: Column,
    chats: Chats,
}

/// What a row that is not blank holds.
pub(crate) enum Entry {
    /// The header comes again where files were joined, or on each page of a report.
    Header,
    Turn(Key, Record),
    /// A row in a third language, which takes its chat with it. It was filtered, or else is bad.
    Foreign {
        key: Key,
        is_bad: bool,
    },
}

pub(crate) struct Record {
    pub(super) turn: Turn,
    pub(super) line: usize,
    pub(super) order: Readings,
}

/// Dialogues, each with the rows of its turns.
type Gathered = Vec<(Dialogue, Vec<Position>)>;

impl Rows {
    pub fn new(file: &str, source: &Source, layout: Layout) -> Self {
        let (orders, chats) = (Column::new("`order`".into(), source.date_order), Chats::default());
        Self { file: file.into(), source: source.clone(), layout, orders, chats }
    }

    /// Gives nothing for a row that is left out. See [`Key`] for `group`. `exists` says whether the
    /// file is known to have a column.
    pub fn parse(
        &mut self,
        row: &Row,
        group: usize,
        exists: impl Fn(usize) -> bool,
        screen: &mut Screen,
    ) -> Result<Option<Entry>> {
        let layout = &self.layout;
        let cell = |place: Option<usize>| place.map(|place| row.cell(place).trim().to_owned());
        let key = Key { group, id: cell(layout.dialogue).unwrap_or_default() };
        let foreign = |screen: &Screen| {
            let mut labels = [layout.language, layout.target_language].into_iter().filter_map(cell);
            labels.find(|label| screen.is_foreign(label))
        };
        let (bad_rows, order) = (screen.skipped.bad_rows, cell(layout.order));
        let keeps = screen.filter.is_empty() || {
            // A row that is translated into a third language is not in the two either.
            let into = cell(layout.target_language).filter(|label| screen.is_foreign(label));
            screen.keeps(&self.file, row.line, |test, _| {
                let place = Some(layout.tested[test]).filter(|&place| exists(place));
                into.clone().filter(|_| place == layout.language).or_else(|| cell(place))
            })?
        };
        if keeps {
            let turn = layout.turn(row, &self.source);
            let into = cell(layout.target_language).filter(|label| !label.is_empty());
            let id = layout.dialogue.map(|_| key.id.as_str());
            let order = check(id, &turn, into, layout, screen).map_err(Fault::Row).and_then(|()| {
                order.as_ref().map_or(Ok([None; 2]), |cell| self.orders.parse(cell))
            });
            match order {
                Ok(order) => {
                    return Ok(Some(Entry::Turn(key, Record { turn, line: row.line, order })));
                }
                Err(fault) => screen.fault(&self.file, row.line, fault)?,
            }
        }
        order.iter().for_each(|cell| self.orders.learn(cell));
        let is_bad = screen.skipped.bad_rows > bad_rows;
        Ok(foreign(screen).map(|_| Entry::Foreign { key, is_bad }))
    }

    /// Hands the sink a sentence pair, or the dialogues that this entry shows to be complete.
    pub fn add(&mut self, entry: Entry, sink: &mut Sink) -> Flow {
        sink.names_by_translation = self.layout.is_named_by_translation;
        if self.layout.holds_pairs() {
            let Entry::Turn(_, Record { turn, line, .. }) = &entry else { return Ok(()) };
            let origin = Origin { line: Some(*line), ..Origin::file(&self.file) };
            let sides = [&*turn.text, turn.translation.as_deref().unwrap_or_default()];
            return sink.pair(&turn.language, sides, origin);
        }
        let complete = self.gather(entry, &mut sink.screen)?;
        self.deliver(complete, sink)?;
        if self.chats.turns > sink.turns_left {
            self.flush(false, sink)?;
            return Err(Stop::Enough);
        }
        Ok(())
    }

    /// Hands the sink all dialogues so far. `is_whole` says whether the file has ended.
    pub fn flush(&mut self, is_whole: bool, sink: &mut Sink) -> Flow {
        let rest = self.take(is_whole, &mut sink.screen)?;
        self.deliver(rest, sink)
    }

    /// Holds an entry, and gives the dialogues that it shows to be complete. In the WMT files a
    /// dialogue is a run of rows. In other tables its rows may lie anywhere.
    pub fn gather(&mut self, entry: Entry, screen: &mut Screen) -> Result<Gathered> {
        let is_next = match &entry {
            Entry::Header => false,
            Entry::Turn(key, _) | Entry::Foreign { key, .. } => {
                (key.group != 0 || self.source.format == Format::WmtChat) && !self.chats.has(key)
            }
        };
        // Later rows may yet show how the dates are written.
        let is_complete = is_next && !self.orders.has_ambiguous_dates();
        let complete = if is_complete { self.take(false, screen)? } else { Vec::new() };
        match entry {
            Entry::Header => self.chats.start_section(),
            Entry::Turn(key, record) => self.chats.add(key, record, &self.file)?,
            Entry::Foreign { key, is_bad } => self.chats.spoil(key, is_bad),
        }
        Ok(complete)
    }

    pub fn take(&mut self, is_whole: bool, screen: &mut Screen) -> Result<Gathered> {
        self.chats.take(&self.orders, is_whole, &self.file, &mut screen.skipped)
    }

    fn deliver(&self, dialogues: Gathered, sink: &mut Sink) -> Flow {
        dialogues.into_iter().try_for_each(|(dialogue, rows)| {
            sink.dialogue(dialogue, Origin { rows: &rows, ..Origin::file(&self.file) })
        })
    }
}

/// `into` is the language of the translation, if the row names that.
fn check(
    id: Option<&str>,
    turn: &Turn,
    into: Option<String>,
    layout: &Layout,
    screen: &mut Screen,
) -> Result<(), String> {
    id.map_or(Ok(()), check_id)?;
    if turn.language.is_empty() {
        return Err("the row names no language".into());
    }
    match into {
        Some(target) => screen.tidier.check_direction(&turn.language, &target)?,
        None => _ = screen.tidier.find(&turn.language)?,
    }
    match &layout.languages {
        Some([one, other]) if turn.language != *one && turn.language != *other => {
            Err(format!("text in {:?}, but the columns are in {one} and {other}", turn.language))
        }
        _ => Ok(()),
    }
}

/// A number that has lost digits, written as a spreadsheet would, so that it passes for no id.
pub(crate) fn as_rounded(number: f64) -> String {
    format!("{number:E}").replace('E', "E+")
}

fn check_id(id: &str) -> Result<(), String> {
    if id.is_empty() {
        Err("the row names no dialogue".into())
    } else if id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok() {
        Err(format!(
            "a spreadsheet has rounded the dialogue's id to {id}, so chats may share it; \
             export the file again, with that column as text"
        ))
    } else {
        Ok(())
    }
}
