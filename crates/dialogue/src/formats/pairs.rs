//! `csv` and `tsv` with a sentence pair on each row.
//!
//! Such a file may or may not have a title, a header and further columns. Its first rows show
//! which, and every later row must fit them.

mod header;
mod shape;

use mmt_spec::{Columns, Source};

use self::shape::Shape;
use super::needs;
use crate::error::Error;
use crate::lines::Lines;
use crate::sink::{Flow, Origin, Sink};
use crate::slice;
use crate::table::{Row, SAMPLE_LINES};

/// What `columns` says.
struct Wanted<'a> {
    source: &'a Source,
    languages: [&'a str; 2],
    /// The columns of the two languages, unless a header names others.
    places: [usize; 2],
    /// How many columns it lists, with those to skip.
    width: usize,
}

pub(super) fn read(mut lines: Lines, source: &Source, columns: &[String], sink: &mut Sink) -> Flow {
    let named: Vec<_> = Columns::languages(columns).collect();
    let [(first, language), (second, other)] = named[..] else {
        return Err(needs(source, "two languages in `columns`").into());
    };
    let wanted = Wanted {
        source,
        languages: [language, other].map(|name| source.rename(name)),
        places: [first, second],
        width: columns.len(),
    };
    let sample = lines.peek(SAMPLE_LINES)?.to_owned();
    let mut shape = Shape::of(&sample, &wanted)
        .map_err(|(line, cause)| Error::at_line(&lines.file, line, cause))?;

    // Under a header of languages, `columns` may list the two in either order.
    sink.names_by_translation =
        shape.is_by_language && slice::is_named_by_translation(wanted.languages);

    let mut row = Row::default();
    while lines.advance_to_text()? {
        if lines.number < shape.first_line {
            continue;
        }
        if !shape.dialect.read_or_reject(&mut lines, shape.width, &mut row, &mut sink.screen)?
            || row.filled_width() == 0
            || shape.follow_header(&row)
        {
            continue;
        } else if let Err(cause) = shape.check(&row) {
            sink.screen.reject(&lines.file, row.line, cause)?;
            continue;
        }
        let cell = |_, key: &str| Some(row.cell(shape.place_of(key)?).into_owned());
        if !sink.screen.keeps(&lines.file, row.line, cell)? {
            continue;
        }
        let [text, translation] = shape.places.map(|place| row.cell(place));
        let origin = Origin { line: Some(row.line), ..Origin::file(&lines.file) };
        sink.pair(language, [&text, &translation], origin)?;
    }
    Ok(())
}
