//! Records of JSON or Parquet, in which `columns` names fields by their paths.
//!
//! Each record gives one row, or a row for each item of a list that the paths lead through. Those
//! rows are then read as the rows of a chat export are.

mod node;

use std::{mem, rc::Rc};

use indexmap::{IndexMap, IndexSet};
use mmt_spec::{Columns, Headers, Source};

use self::node::Cursor;
pub(super) use self::node::Node;
use super::export::{Layout, Rows};
use super::recognize::{Field, Wish};
use crate::error::{Error, Result};
use crate::sink::{Flow, Sink};
use crate::table::Row;

/// So many records are looked at to tell what their fields hold, since some may lack a field.
const SAMPLE_RECORDS: usize = 200;

pub(super) struct Records<'a> {
    file: &'a str,
    source: &'a Source,
    /// Whether the records are the items of one list, which may then be one chat.
    is_list: bool,
    /// The first records, each after its line.
    sample: Vec<(usize, Node)>,
    reader: Option<Reader>,
}

struct Reader {
    /// The paths of the columns, led by that of the text.
    paths: Rc<[String]>,
    /// For each, whether any record has had it.
    are_found: Vec<bool>,
    /// How many of them are columns of `columns`, and not only of `where`.
    columns: usize,
    /// The fields of the first records, for errors.
    fields: String,
    rows: Rows,
    /// How many lists and lone records have been read.
    groups: usize,
}

impl<'a> Records<'a> {
    pub fn new(file: &'a str, source: &'a Source, is_list: bool) -> Self {
        Self { file, source, is_list, sample: Vec::new(), reader: None }
    }

    pub fn add(&mut self, record: Node, line: usize, sink: &mut Sink) -> Flow {
        if let Some(reader) = &mut self.reader {
            return reader.read(&record, line, self.is_list, sink);
        }
        self.sample.push((line, record));
        let is_named = matches!(self.source.columns, Some(Columns::Named(_)));
        if is_named || self.sample.len() == SAMPLE_RECORDS { self.start(sink) } else { Ok(()) }
    }

    pub fn finish(mut self, sink: &mut Sink) -> Flow {
        if !self.sample.is_empty() {
            self.start(sink)?;
        }
        let Some(mut reader) = self.reader else { return Ok(()) };
        if let Some(place) = reader.are_found[..reader.columns].iter().position(|is| !is) {
            let (path, fields) = (&reader.paths[place], &reader.fields);
            let cause = format_args!("no record has {path:?}; the first has {fields}");
            return Err(Error::in_file(self.file.as_ref(), cause).into());
        }
        reader.rows.flush(true, sink)
    }

    fn start(&mut self, sink: &mut Sink) -> Flow {
        let (sample, mut fields) = (mem::take(&mut self.sample), IndexMap::new());
        sample.iter().for_each(|(_, record)| record.list_fields(&Field::default(), &mut fields));
        let listed: String =
            format!("{:?}", Vec::from_iter(fields.keys())).chars().take(400).collect();
        let fields = Vec::from_iter(fields.into_values());
        let refuse = |cause| Error::at_line(self.file, sample[0].0, cause);
        let found = match self.source.columns {
            Some(Columns::Named(_)) => Some(self.source.clone()),
            _ => {
                let wish = Wish::new(self.source, sink.screen.languages, sink.assumed);
                wish.source_of(&fields, false).map_err(refuse)?
            }
        };
        let Some(source @ Source { columns: Some(Columns::Named(headers)), .. }) = &found else {
            return Err(refuse(format!(
                "no `turns`, `translation` or `messages` among the fields {listed}; name them in \
                 `columns:` (or --columns), as in {{speaker: turns.who, text: turns.said}}"
            ))
            .into());
        };
        sink.begin(source);
        let reader = self.reader.insert(Reader::new(self.file, source, headers, listed)?);
        sample.iter().try_for_each(|(line, record)| reader.read(record, *line, self.is_list, sink))
    }
}

impl Reader {
    fn new(file: &str, source: &Source, headers: &Headers, fields: String) -> Result<Self> {
        let mut paths = IndexSet::<String>::from_iter(headers.names().cloned());
        let columns = paths.len();
        paths
            .extend(source.conditions.keys().filter(|key| headers.of_role(key).is_none()).cloned());
        let paths = Rc::<[String]>::from_iter(paths);
        let layout = Layout::find(headers, &paths, source, false)
            .map_err(|faults| Error::in_file(file.as_ref(), faults.join(", and ")))?;
        let (are_found, rows) = (vec![false; paths.len()], Rows::new(file, source, layout));
        // The group 1 is the file's own list.
        Ok(Self { paths, are_found, columns, fields, rows, groups: 1 })
    }

    fn read(&mut self, record: &Node, line: usize, is_list: bool, sink: &mut Sink) -> Flow {
        let paths = Rc::clone(&self.paths);
        let cursors = Vec::from_iter(paths.iter().map(|path| record.enter(path)));
        self.groups += 1;
        let layout = &self.rows.layout;
        let group = match (layout.dialogue, layout.speaker) {
            (Some(_), _) => 0,
            (None, Some(_)) if is_list => 1,
            (None, _) => self.groups,
        };
        self.expand(&cursors, line, group, sink)
    }

    /// Lists that several paths lead through are taken side by side.
    fn expand(&mut self, cursors: &[Cursor], line: usize, group: usize, sink: &mut Sink) -> Flow {
        let length = |cursor: &Cursor| match cursor {
            Cursor::List(items, _) => Some(items.len()),
            Cursor::Cell(..) => None,
        };
        let count = length(&cursors[0]);
        if let Some(odd) =
            cursors.iter().position(|it| length(it).is_some_and(|own| Some(own) != count))
        {
            let (path, text) = (&self.paths[odd], &self.paths[0]);
            let cause = format_args!("{path:?} is a list that has no item for each {text:?}");
            return Ok(sink.screen.reject(&self.rows.file, line, cause)?);
        }
        let Some(count) = count else { return self.row(cursors, line, group, sink) };
        self.groups += 1;
        // Where each item names its own chat, the list is no chat.
        let has_own_ids =
            self.rows.layout.dialogue.is_some_and(|it| length(&cursors[it]).is_some());
        let group = if has_own_ids { 0 } else { self.groups };
        (0..count).try_for_each(|place| {
            let inside = cursors.iter().map(|cursor| match cursor {
                Cursor::List(items, rest) => items[place].follow(rest),
                cell => cell.clone(),
            });
            self.expand(&Vec::from_iter(inside), line, group, sink)
        })
    }

    fn row(&mut self, cursors: &[Cursor], line: usize, group: usize, sink: &mut Sink) -> Flow {
        let cells = Vec::from_iter(cursors.iter().map(|cursor| match cursor {
            Cursor::Cell(value, _) => value.as_deref(),
            Cursor::List(..) => None,
        }));
        self.are_found.iter_mut().zip(&cells).for_each(|(is, cell)| *is |= cell.is_some());
        if let Some(at) = cursors.iter().position(|it| matches!(it, Cursor::Cell(_, Node::Binary)))
        {
            self.are_found[at] = true;
            let cause = format_args!("{:?} is not text in UTF-8", self.paths[at]);
            return Ok(sink.screen.reject(&self.rows.file, line, cause)?);
        }
        if matches!(cursors[0], Cursor::Cell(_, parent) if parent.is_notice()) {
            sink.screen.skipped.filtered += 1;
            return Ok(());
        } else if cells[0].is_none() && self.rows.layout.languages.is_none() {
            let cause = format_args!("no text at {:?}", self.paths[0]);
            return Ok(sink.screen.reject(&self.rows.file, line, cause)?);
        }
        let row = Row::of(line, cells.iter().map(|cell| cell.unwrap_or_default()));
        let entry =
            self.rows.parse(&row, group, |place| self.are_found[place], &mut sink.screen)?;
        entry.map_or(Ok(()), |entry| self.rows.add(entry, sink))
    }
}
