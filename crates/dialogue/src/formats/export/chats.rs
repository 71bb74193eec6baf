//! Gathers the rows of an export into dialogues, and puts each one's turns in order.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::mem;

use indexmap::IndexMap;

use super::rows::Record;
use crate::dialogue::Dialogue;
use crate::error::{Error, Result};
use crate::lines::check_held;
use crate::order::{Column, Position};
use crate::overlap::{Evidence, Part};
use crate::screen::Skipped;

/// Which chat a row belongs to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    /// It is 0 if the id alone says so. Otherwise the chat is the run of rows with this number.
    pub group: usize,
    /// It is empty if the file has no ids.
    pub id: String,
}

#[derive(Default)]
pub(super) struct Chats {
    /// The rows of each chat, each after the number of its section.
    rows: IndexMap<Key, Vec<(usize, Record)>>,
    /// The chats to leave out, and whether that is for a bad row.
    spoiled: HashMap<Key, bool>,
    section: usize,
    pub turns: usize,
    bytes: usize,
}

impl Chats {
    /// Notes that another export may start here, which may repeat rows of those before.
    pub fn start_section(&mut self) {
        self.section += 1;
    }

    pub fn has(&self, key: &Key) -> bool {
        self.rows.contains_key(key) || self.spoiled.contains_key(key)
    }

    pub fn add(&mut self, key: Key, record: Record, file: &str) -> Result<()> {
        let line = record.line;
        self.turns += 1;
        self.bytes +=
            size_of::<Record>() + record.turn.sides("").map(str::len).iter().sum::<usize>();
        self.rows.entry(key).or_default().push((self.section, record));
        check_held(self.bytes).map_err(|cause| Error::at_line(file, line, cause))
    }

    pub fn spoil(&mut self, key: Key, is_bad: bool) {
        self.spoiled.insert(key, is_bad);
    }

    /// Takes out each dialogue with the rows of its turns, by its first place in the file.
    /// `is_whole` says whether `orders` has seen all rows.
    pub fn take(
        &mut self,
        orders: &Column,
        is_whole: bool,
        file: &str,
        skipped: &mut Skipped,
    ) -> Result<Vec<(Dialogue, Vec<Position>)>> {
        let Self { rows: mut chats, spoiled, .. } = mem::take(self);
        chats.retain(|key, rows| {
            let Some(&is_bad) = spoiled.get(key) else { return true };
            *(if is_bad { &mut skipped.bad_rows } else { &mut skipped.filtered }) +=
                rows.len() as u64;
            false
        });
        let ambiguous = if orders.has_ambiguous_dates() {
            let mut records = chats.values().flatten().map(|(_, record)| record);
            records.find(|record| is_whole && record.order[0] != record.order[1])
        } else {
            chats
                .values()
                .filter(|_| orders.is_ruled_out == [false; 2])
                .find_map(|it| ambiguous_number(it))
        };
        if let Some(record) = ambiguous {
            return Err(Error::at_line(file, record.line, orders.ambiguity()));
        }
        // Turns with equal times keep the order of the file, which is backwards if the newest come
        // first. One dialogue may be too short to show that, so all of them decide together.
        let reading = usize::from(orders.is_ruled_out[0]);
        let steps = chats.values().flat_map(|rows| rows.windows(2));
        let rise =
            |step: &[(usize, Record)]| step[1].1.order[reading].cmp(&step[0].1.order[reading]);
        let is_newest_first = steps.map(|step| rise(step) as isize).sum::<isize>() < 0;
        let dialogues = chats.into_iter().map(|(key, mut rows)| {
            if is_newest_first {
                rows.reverse();
            }
            in_order(rows, reading).into_dialogue(key.id)
        });
        Ok(dialogues.collect())
    }
}

/// Finds a number such as `1.000` beside `999`, whose order depends on what the mark means.
fn ambiguous_number(rows: &[(usize, Record)]) -> Option<&Record> {
    let mut rows: Vec<_> = rows.iter().map(|(_, record)| record).collect();
    rows.sort_by_key(|record| record.order);
    let differs = |step: &&[&Record]| {
        let [point, comma]: [Ordering; 2] =
            [0, 1].map(|it| step[0].order[it].cmp(&step[1].order[it]));
        point != comma
    };
    let step = rows.windows(2).find(differs)?;
    Some(if step[0].order[0] == step[0].order[1] { step[1] } else { step[0] })
}

/// Sorts a dialogue's rows, and drops those that a later section of the file repeats.
fn in_order(rows: Vec<(usize, Record)>, reading: usize) -> Part {
    let mut sections: IndexMap<usize, Part> = IndexMap::new();
    for (section, Record { turn, line, order, .. }) in rows {
        sections
            .entry(section)
            .or_default()
            .0
            .push((turn, Position { line, order: order[reading] }));
    }
    sections.values_mut().for_each(Part::sort);
    let whole = sections.into_values().reduce(|mut earlier, later| {
        let link = earlier.link(&later);
        if link.evidence == Evidence::Certain {
            return earlier.join(later, link);
        }
        earlier.0.extend(later.0);
        earlier.sort();
        earlier
    });
    whole.unwrap_or_default()
}
