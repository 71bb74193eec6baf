//! The file formats. Each has a module that turns lines into dialogues, and hands them to a
//! [`Sink`]. A new format needs such a module, and an arm in [`read_file`].

pub(crate) mod bcontrast;
mod dailydialog;
pub(crate) mod export;
pub(crate) mod json;
pub(crate) mod jsonl;
mod msctd;
mod pairs;
mod parallel;
mod taskmaster;

use mmt_spec::{Columns, Format, Source};

use crate::error::Error;
use crate::files::expand;
use crate::lines::Lines;
use crate::sink::{Flow, Origin, Sink};
use crate::synthetic;

/// Reads all files of the sink's source.
pub(crate) fn read_source(sink: &mut Sink) -> Flow {
    let source = sink.source;
    match (source.format, &source.path) {
        (Format::Synthetic, _) => generate(sink),
        (Format::Parallel, _) => parallel::read(sink),
        (Format::Msctd, Some(index)) => msctd::read(index, sink),
        (_, Some(pattern)) => {
            expand(pattern)?.iter().try_for_each(|path| read_file(sink.open(path)?, sink))
        }
        (Format::Derived, None) => Err(Error::invalid("a derived source is made by its job"))?,
        (_, None) => Err(needs(source, "`path`"))?,
    }
}

/// Reads one file of a format whose files stand alone.
pub(crate) fn read_file(lines: Lines, sink: &mut Sink) -> Flow {
    let source = sink.source;
    let language = source.language.as_deref();
    match source.format {
        Format::Jsonl => jsonl::read(lines, sink),
        Format::Csv | Format::Tsv => match &source.columns {
            Some(Columns::Languages(columns)) => pairs::read(lines, columns, sink),
            Some(Columns::Named(_)) => export::read(lines, sink),
            None => Err(needs(source, "`columns`"))?,
        },
        Format::Bmeld | Format::WmtChat => export::read(lines, sink),
        Format::Bcontrast => bcontrast::read(lines, sink),
        Format::Taskmaster => taskmaster::read(lines, language.unwrap_or("en"), sink),
        Format::Dailydialog => {
            dailydialog::read(lines, language.ok_or_else(|| needs(source, "`language`"))?, sink)
        }
        format @ (Format::Parallel | Format::Msctd | Format::Synthetic | Format::Derived) => {
            Err(Error::invalid(format_args!("format {format} is not read from one file")))?
        }
    }
}

/// Whether its files are a user's own chats with ids, of which two may hold the same chat.
pub(crate) fn is_export(source: &Source) -> bool {
    source.format == Format::Jsonl
        || matches!(&source.columns, Some(Columns::Named(headers)) if headers.dialogue.is_some())
}

fn generate(sink: &mut Sink) -> Flow {
    let source = sink.source;
    let dialogues = source.dialogues.ok_or_else(|| needs(source, "`dialogues`"))?;
    synthetic::generate(source, dialogues).try_for_each(|dialogue| {
        sink.meter.inspect(|meter| meter.advance(1));
        sink.dialogue(dialogue, Origin::file("synthetic"))
    })
}

fn needs(source: &Source, what: &str) -> Error {
    Error::invalid(format_args!("format {} needs {what}", source.format))
}
