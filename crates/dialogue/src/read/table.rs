//! Tables with a header and a turn on each row: a chat export, BMELD and the WMT chat tasks.

mod layout;
mod order;
pub(super) mod pairs;
mod rows;

use indexmap::IndexMap;
use mmt_spec::{Columns, Format, Headers, Source};

use self::layout::{Faults, Layout};
use self::rows::Dialect;
use super::sink::{Sink, check_language};
use super::{Lines, Reader, in_dialogue};
use crate::{Dialogue, Error, Result, Turn};

/// How far down the header may be, under a title.
const MAX_TITLE_ROWS: usize = 20;

pub(super) struct Table<'a> {
    pub lines: Lines<'a>,
    pub dialect: Dialect,
    pub header: Vec<String>,
    /// The names by which `layout` was found.
    pub headers: Headers,
    pub layout: Layout,
    /// The lines above the header.
    pub title: Vec<String>,
    reader: &'a Reader<'a>,
}

pub(super) struct Row {
    /// As many as the header has.
    pub cells: Vec<String>,
    /// Empty if the row is a dialogue by itself.
    pub dialogue: String,
    pub order: i128,
    pub turn: Turn,
}

pub(super) fn read(lines: Lines, sink: &mut Sink) -> Result<()> {
    let Reader { source, max_turns, .. } = *sink.reader;
    let mut table = Table::open(lines, sink.reader)?;
    let (mut held, mut turns, mut bytes) = (Groups::default(), 0, 0);
    while let Some(Row { dialogue, order, turn, .. }) = table.next_row()? {
        if let ("", None, Some(translation)) = (&*dialogue, &turn.speaker, &turn.translation) {
            sink.pair(&turn.language, &turn.text, translation)?;
            continue;
        }
        if held.is_ended_by(&dialogue, source) {
            flush(std::mem::take(&mut held), &table.lines.file, sink)?;
            (turns, bytes) = (0, 0);
        }
        bytes += size_of::<Turn>() + turn.sides("").iter().map(|text| text.len()).sum::<usize>();
        table.lines.check_held(bytes)?;
        held.add(dialogue, order, turn);
        turns += 1;
        if turns > max_turns {
            flush(held, &table.lines.file, sink)?;
            return sink.stop();
        }
    }
    flush(held, &table.lines.file, sink)
}

fn flush(held: Groups<Turn>, file: &str, sink: &mut Sink) -> Result<()> {
    held.into_dialogues().try_for_each(|(id, turns)| {
        sink.dialogue(Dialogue::chat(id.clone(), turns), in_dialogue(file, &id))
    })
}

/// Rows, gathered by dialogue.
pub(super) struct Groups<T>(IndexMap<String, Vec<(i128, T)>>);

impl<T> Default for Groups<T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<T> Groups<T> {
    /// Whether a row of `dialogue` shows that those so far are complete. In the WMT files a
    /// dialogue is a run of rows. Elsewhere its rows may lie anywhere in the file.
    pub fn is_ended_by(&self, dialogue: &str, source: &Source) -> bool {
        dialogue.is_empty() || (source.format == Format::WmtChat && !self.0.contains_key(dialogue))
    }

    pub fn add(&mut self, dialogue: String, order: i128, row: T) {
        self.0.entry(dialogue).or_default().push((order, row));
    }

    /// Each id with its rows in order, by the dialogue's first place in the file.
    pub fn into_dialogues(self) -> impl Iterator<Item = (String, Vec<T>)> {
        self.0.into_iter().map(|(id, mut rows)| {
            rows.sort_by_key(|&(order, _)| order);
            (id, rows.into_iter().map(|(_, row)| row).collect())
        })
    }
}

impl<'a> Table<'a> {
    /// The header is the first row that has every column, in any dialect.
    pub fn open(mut lines: Lines<'a>, reader: &'a Reader<'a>) -> Result<Self> {
        let source = reader.source;
        let choices = match &source.columns {
            Some(Columns::Named(headers)) => vec![(**headers).clone()],
            _ => layout::published(source.format),
        };
        let plain_tabs = (source.format == Format::Tsv).then_some(Dialect::TSV);
        let mut title = Vec::new();
        let mut nearest: Option<(usize, Vec<String>, Faults)> = None;
        while title.len() <= MAX_TITLE_ROWS && lines.advance_to_text()? {
            for dialect in plain_tabs.into_iter().chain(Dialect::CSV) {
                let Some(header) = dialect.split(lines.line()) else { continue };
                for headers in &choices {
                    match Layout::find(headers, &header, source.format == Format::WmtChat) {
                        Ok(layout) => {
                            let headers = headers.clone();
                            return Ok(Self {
                                lines,
                                dialect,
                                header,
                                headers,
                                layout,
                                title,
                                reader,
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
            title.push(lines.line().to_owned());
        }
        let Some((line, header, faults)) = nearest else {
            return Err(Error::invalid(format_args!("{}: no header row", lines.file)));
        };
        let found: String = format!("{header:?}").chars().take(400).collect();
        let message = format_args!("the header has {}; it reads {found}", faults.join(", and "));
        Err(Error::at_line(&lines.file, line, message))
    }

    /// Passes over blank rows, and over the header where files were joined.
    pub fn next_row(&mut self) -> Result<Option<Row>> {
        while self.lines.advance_to_text()? {
            let line = self.lines.number;
            let cells = self.dialect.row(&mut self.lines)?;
            if !is_blank(&cells) && cells != self.header {
                let locate = |cause| Error::at_line(&self.lines.file, line, cause);
                return self.parse(cells).map(Some).map_err(locate);
            }
        }
        Ok(None)
    }

    fn parse(&self, mut cells: Vec<String>) -> Result<Row, String> {
        let Self { header, layout, reader: Reader { source, languages, .. }, .. } = self;
        // Spreadsheets leave empty cells at the ends of rows, the header's too.
        let shared = cells.len().min(header.len());
        if !is_blank(&header[shared..]) || !is_blank(&cells[shared..]) {
            return Err(self.dialect.misfit(cells.len(), header.len(), "the header"));
        }
        cells.resize(header.len(), String::new());

        let dialogue = layout.dialogue.map(|place| cells[place].trim().to_owned());
        let turn = layout.turn(&cells, source);
        if dialogue.as_deref() == Some("") {
            return Err("the row names no dialogue".into());
        } else if turn.language.is_empty() {
            return Err("the row names no language".into());
        }
        check_language(source.rename(&turn.language), *languages)?;
        let order = layout.order.map_or(Ok(0), |place| order::parse(&cells[place]))?;
        Ok(Row { cells, dialogue: dialogue.unwrap_or_default(), order, turn })
    }
}

fn is_blank(cells: &[String]) -> bool {
    cells.iter().all(|cell| cell.trim().is_empty())
}
