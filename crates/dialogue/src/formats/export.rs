//! Tables with a header and a turn on each row: a chat export, BMELD and the WMT chat tasks.

mod chats;
mod layout;

use mmt_spec::{Columns, Format, Source};

pub(crate) use self::chats::Chats;
pub(crate) use self::layout::loose;
use self::layout::{Faults, Layout};
use crate::dialogue::Turn;
use crate::error::{Error, Result};
use crate::lines::Lines;
use crate::order::{self, Readings};
use crate::sink::{Flow, Origin, Sink, Stop};
use crate::table::{Dialect, MAX_TITLE_ROWS, Row, SAMPLE_LINES};
use crate::tidy::Tidier;

pub(crate) struct Export<'a> {
    pub lines: Lines<'a>,
    pub dialect: Dialect,
    pub header: Vec<String>,
    pub layout: Layout,
    /// The row last read, which at first is the header.
    pub row: Row,
    source: &'a Source,
    orders: order::Column,
}

/// What a row that is not blank holds.
pub(crate) enum Entry {
    /// The header comes again where files were joined, or on each page of a report.
    Header,
    Turn(Record),
}

pub(crate) struct Record {
    /// The id of its dialogue, which is empty if the row is a dialogue by itself.
    dialogue: String,
    turn: Turn,
    line: usize,
    order: Readings,
}

pub(super) fn read(lines: Lines, sink: &mut Sink) -> Flow {
    let mut export = Export::open(lines, sink.source)?;
    sink.names_by_translation = export.layout.is_named_by_translation();
    let mut chats = Chats::default();
    while let Some(entry) = export.next(&mut sink.tidier)? {
        let Entry::Turn(record) = entry else {
            chats.start_section();
            continue;
        };
        if export.layout.holds_pairs() {
            let Turn { language, text, translation, .. } = &record.turn;
            let origin = Origin { line: Some(record.line), ..Origin::file(&export.lines.file) };
            sink.pair(language, [text, translation.as_deref().unwrap_or_default()], origin)?;
            continue;
        }
        if chats.are_ended_by(&record, sink.source) {
            flush(&mut chats, &export, sink)?;
        }
        chats.add(record, &export.lines)?;
        if chats.turns > sink.turns_left {
            flush(&mut chats, &export, sink)?;
            return Err(Stop::Enough);
        }
    }
    flush(&mut chats, &export, sink)
}

fn flush(chats: &mut Chats, export: &Export, sink: &mut Sink) -> Flow {
    chats.take(export)?.try_for_each(|(dialogue, rows)| {
        sink.dialogue(dialogue, Origin { rows: &rows, ..Origin::file(&export.lines.file) })
    })
}

impl<'a> Export<'a> {
    /// Reads up to the header, which is the first row that has every column in any dialect.
    pub fn open(mut lines: Lines<'a>, source: &'a Source) -> Result<Self> {
        let choices = match &source.columns {
            Some(Columns::Named(headers)) => vec![(**headers).clone()],
            _ => layout::published(source.format),
        };
        let mut dialects = Vec::from(Dialect::CSV);
        if source.format == Format::Tsv {
            dialects.insert(0, Dialect::tsv(lines.peek(SAMPLE_LINES)?));
        }
        let mut nearest: Option<(usize, Vec<String>, Faults)> = None;
        for _ in 0..=MAX_TITLE_ROWS {
            if !lines.advance_to_text()? {
                break;
            }
            for &dialect in &dialects {
                let Some(row) = dialect.split(&lines) else { continue };
                let header: Vec<String> = row.cells().map(Into::into).collect();
                for headers in &choices {
                    match Layout::find(headers, &header, source.format) {
                        Ok(layout) => {
                            let orders = order::Column::default();
                            return Ok(Self {
                                lines,
                                dialect,
                                header,
                                layout,
                                row,
                                source,
                                orders,
                            });
                        }
                        Err(faults)
                            if nearest.as_ref().is_none_or(|best| faults.len() < best.2.len()) =>
                        {
                            nearest = Some((lines.number, header.clone(), faults));
                        }
                        Err(_) => {}
                    }
                }
            }
        }
        let Some((line, header, faults)) = nearest else {
            return Err(Error::invalid(format_args!("{}: no header row", lines.file)));
        };
        let found: String = format!("{header:?}").chars().take(400).collect();
        let message = format_args!("the header has {}; it reads {found}", faults.join(", and "));
        Err(Error::at_line(&lines.file, line, message))
    }

    /// Reads the next row that is not blank.
    pub fn next(&mut self, tidier: &mut Tidier) -> Result<Option<Entry>> {
        while self.lines.advance_to_text()? {
            self.dialect.read(&mut self.lines, self.header.len(), &mut self.row)?;
            if self.row.cells().eq(self.header.iter().map(String::as_str)) {
                return Ok(Some(Entry::Header));
            } else if self.row.filled_width() > 0 {
                let record = self.parse(tidier);
                let locate = |cause| Error::at_line(&self.lines.file, self.row.line, cause);
                return Ok(Some(Entry::Turn(record.map_err(locate)?)));
            }
        }
        Ok(None)
    }

    fn parse(&mut self, tidier: &mut Tidier) -> Result<Record, String> {
        let Self { header, layout, row, .. } = &*self;
        // Spreadsheets leave empty cells at the ends of rows, the header's too.
        let is_short = header.iter().skip(row.width()).any(|name| !name.trim().is_empty());
        if is_short || row.filled_width() > header.len() {
            return Err(self.dialect.misfit(row.width(), header.len(), "the header"));
        }
        let cell = |place: Option<usize>| place.map(|place| row.cell(place).trim().to_owned());
        let (dialogue, turn) = (cell(layout.dialogue), layout.turn(row, self.source));
        dialogue.as_deref().map_or(Ok(()), check_id)?;
        if turn.language.is_empty() {
            return Err("the row names no language".into());
        }
        match cell(layout.target_language).filter(|target| !target.is_empty()) {
            Some(target) => tidier.check_direction(&turn.language, &target)?,
            None => _ = tidier.find(&turn.language)?,
        }
        let order = cell(layout.order).map_or(Ok([None; 2]), |cell| self.orders.parse(&cell))?;
        Ok(Record { dialogue: dialogue.unwrap_or_default(), turn, line: self.row.line, order })
    }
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
