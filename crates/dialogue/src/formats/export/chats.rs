//! Gathers the rows of an export into dialogues, and puts each one's turns in order.

use std::cmp::Ordering;
use std::mem;

use indexmap::IndexMap;
use mmt_spec::{Format, Source};

use super::{Export, Record};
use crate::dialogue::Dialogue;
use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::order::Position;
use crate::overlap::{Evidence, Part};

#[derive(Default)]
pub(crate) struct Chats {
    /// The rows of each id, each after the number of its section.
    rows: IndexMap<String, Vec<(usize, Record)>>,
    section: usize,
    pub turns: usize,
    bytes: usize,
}

impl Chats {
    /// Notes that another export may start here, which may repeat rows of those before.
    pub fn start_section(&mut self) {
        self.section += 1;
    }

    /// Whether `next` shows that the dialogues so far are complete. In the WMT files a dialogue is
    /// a run of rows. Elsewhere its rows may lie anywhere in the file.
    pub fn are_ended_by(&self, next: &Record, source: &Source) -> bool {
        next.dialogue.is_empty()
            || (source.format == Format::WmtChat && !self.rows.contains_key(&next.dialogue))
    }

    pub fn add(&mut self, mut record: Record, lines: &Lines) -> Result<()> {
        self.turns += 1;
        self.bytes +=
            size_of::<Record>() + record.turn.sides("").map(str::len).iter().sum::<usize>();
        self.rows.entry(mem::take(&mut record.dialogue)).or_default().push((self.section, record));
        lines.check_held(self.bytes)
    }

    /// Takes out each dialogue with the rows of its turns, by its first place in the file.
    pub fn take(
        &mut self,
        export: &Export,
    ) -> Result<impl Iterator<Item = (Dialogue, Vec<Position>)> + use<>> {
        let chats = mem::take(self).rows;
        let reading = usize::from(export.orders.is_ruled_out[0]);
        if export.orders.is_ruled_out == [false; 2] {
            chats.values().try_for_each(|rows| check_unambiguous(rows, &export.lines.file))?;
        }
        // Turns with equal times keep the order of the file, which is backwards if the newest come
        // first. One dialogue may be too short to show that, so all of them decide together.
        let steps = chats.values().flat_map(|rows| rows.windows(2));
        let rise =
            |step: &[(usize, Record)]| step[1].1.order[reading].cmp(&step[0].1.order[reading]);
        let is_newest_first = steps.map(|step| rise(step) as isize).sum::<isize>() < 0;
        Ok(chats.into_iter().map(move |(id, mut rows)| {
            if is_newest_first {
                rows.reverse();
            }
            in_order(rows, reading).into_dialogue(id)
        }))
    }
}

/// Refuses numbers such as `999` and `1.000`, whose order depends on what the mark means.
fn check_unambiguous(rows: &[(usize, Record)], file: &str) -> Result<()> {
    let mut rows: Vec<_> = rows.iter().map(|(_, record)| record).collect();
    rows.sort_by_key(|record| record.order);
    let differs = |step: &&[&Record]| {
        let [point, comma]: [Ordering; 2] =
            [0, 1].map(|it| step[0].order[it].cmp(&step[1].order[it]));
        point != comma
    };
    let Some(step) = rows.windows(2).find(differs) else { return Ok(()) };
    let marked = if step[0].order[0] == step[0].order[1] { step[1] } else { step[0] };
    let cause = "`order` is ambiguous: its point or comma may mark thousands or decimals, and \
                 the order of the turns depends on which; write the numbers without separators";
    Err(Error::at_line(file, marked.line, cause))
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
