//! The file formats. Each has a module that turns a file into dialogues, and hands them to a
//! [`Sink`]. A new format needs such a module, an arm in [`read_file`] and one in `recognize`.

mod archived;
pub(crate) mod bcontrast;
mod dailydialog;
pub(crate) mod export;
pub(crate) mod json;
pub(crate) mod jsonl;
mod msctd;
mod pairs;
mod parallel;
pub(crate) mod parquet;
pub(crate) mod recognize;
mod records;
mod taskmaster;
mod tmx;
mod wmt_xml;
mod xliff;
mod xlsx;
mod xml;

use std::path::Path;

use mmt_spec::{Columns, Format, Source};

use crate::archive::is_archive;
use crate::error::Error;
use crate::files::expand;
use crate::input::Input;
use crate::lines::Lines;
use crate::sink::{Flow, Origin, Sink};
use crate::synthetic;

/// Reads all files of the sink's source.
pub(crate) fn read_source(sink: &mut Sink) -> Flow {
    let source = sink.source;
    match (source.format, &source.path) {
        (Format::Synthetic, _) => generate(sink),
        (Format::Parallel, None) => parallel::read(sink),
        (Format::Msctd, Some(index)) => msctd::read(index, sink),
        (_, Some(pattern)) => expand(pattern)?.iter().try_for_each(|path| read_path(path, sink)),
        (Format::Derived, None) => Err(Error::invalid("a derived source is made by its job"))?,
        (_, None) => Err(needs(source, "`path`"))?,
    }
}

/// Reads one file, or the files of one archive.
pub(crate) fn read_path(path: &Path, sink: &mut Sink) -> Flow {
    if is_archive(path) {
        return archived::read(path, sink);
    } else if sink.source.member.is_some() {
        return Err(Error::in_file(path, "`member` is for a file that ends in .zip or .tar").into());
    }
    read_file(sink.input(path)?, sink)
}

/// Reads one file of a format whose files stand alone.
pub(crate) fn read_file(mut input: Input, sink: &mut Sink) -> Flow {
    let source = &recognize::format(&mut input, sink.source, sink.assumed)?;
    if !sink.begin(source) {
        return Ok(());
    }
    let language = source.language.as_deref();
    let lines = |input| Lines::of_input(input, source.encoding());
    match source.format {
        Format::Jsonl => jsonl::read(lines(input)?, source, sink),
        Format::Json => json::read(lines(input)?, source, sink),
        Format::Parquet => parquet::read(input, source, sink),
        Format::Csv | Format::Tsv => read_table(lines(input)?, source, sink),
        Format::Xlsx => xlsx::with_lines(input, source, |lines| read_table(lines, source, sink)),
        Format::Tmx => tmx::read(xml::Xml::open(input, source)?, sink),
        Format::Xliff => xliff::read(xml::Xml::open(input, source)?, sink),
        Format::WmtXml => wmt_xml::read(xml::Xml::open(input, source)?, sink),
        Format::Bmeld | Format::WmtChat => export::read(lines(input)?, source, sink),
        Format::Bcontrast => bcontrast::read(lines(input)?, sink),
        Format::Taskmaster => taskmaster::read(lines(input)?, language.unwrap_or("en"), sink),
        Format::Dailydialog => {
            let language = language.ok_or_else(|| needs(source, "`language`"))?;
            dailydialog::read(lines(input)?, language, sink)
        }
        Format::Parallel => Err(needs(source, "`files`, or a `path` to a zip or tar archive"))?,
        format @ (Format::Auto | Format::Msctd | Format::Synthetic | Format::Derived) => {
            Err(Error::invalid(format_args!("format {format} is not read from one file")))?
        }
    }
}

fn read_table(mut lines: Lines, source: &Source, sink: &mut Sink) -> Flow {
    let source = &recognize::table(&mut lines, source, sink.screen.languages, sink.assumed)?;
    match &source.columns {
        _ if !sink.begin(source) => Ok(()),
        Some(Columns::Languages(columns)) => pairs::read(lines, source, columns, sink),
        _ => export::read(lines, source, sink),
    }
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
