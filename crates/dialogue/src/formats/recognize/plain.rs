//! Tells a sentence on each line from a corpus, for the commands that take either.

use std::path::Path;

use mmt_spec::{Format, Source};

use super::{Wish, by_extension, by_header, decoded};
use crate::archive::is_archive;
use crate::files::is_pipe;
use crate::input::{Input, START_BYTES};
use crate::kinds;
use crate::lines::Lines;
use crate::table::{Dialect, Row, usual};
use crate::unpack::extension;

/// Whether a file whose format is not given is one side of a corpus, which [`crate::Segments`]
/// reads. It is, unless its name says otherwise. Where sentences are often saved under such a
/// name, its start must agree.
pub fn is_one_side(path: &Path, encoding: Option<&str>) -> bool {
    let extension = extension(&path.to_string_lossy());
    let format = by_extension(&extension).filter(|_| extension != "txt");
    let is_text = matches!(format, Some(Format::Csv | Format::Tsv | Format::Json | Format::Jsonl));
    if !is_text && extension != "xml" {
        return format.is_none() && !is_archive(path);
    } else if is_pipe(path) {
        return true;
    }
    // It may be a pattern. If not, whoever reads the file will tell why it cannot be opened.
    let Ok(start) = Input::open(path, None, None).and_then(|mut input| input.start()) else {
        return false;
    };
    let source =
        Source { encoding: encoding.map(Into::into), ..Source::new(format.unwrap_or_default()) };
    let text = decoded(&start, &source);
    match format {
        None => kinds::is_sgml(&text) || !kinds::is_markup(&text),
        Some(Format::Json | Format::Jsonl) => !has_records(&text),
        Some(_) => !is_table(&text, start.len() as u64 == START_BYTES, &source),
    }
}

/// A sentence may start with `{name}` or `[1]`, but hardly with `{"`.
fn has_records(text: &str) -> bool {
    let start = String::from_iter(text.chars().filter(|c| !c.is_whitespace()).take(3));
    ["{\"", "[{\"", "[["].iter().any(|mark| start.starts_with(mark))
}

/// Sentences hold commas too, so only tabs make a table without a header.
fn is_table(text: &str, is_cut_short: bool, source: &Source) -> bool {
    let is_regular = |dialect: Dialect| {
        let rows = dialect.sample(text, 0);
        let mut widths = Vec::from_iter(rows.iter().map(|row| row.as_ref().map_or(0, Row::width)));
        if is_cut_short && widths.len() > 1 {
            widths.pop();
        }
        let titles = widths.iter().take_while(|&&width| width < 2).count();
        let fitting = match dialect.delimiter {
            '\t' => widths.iter().filter(|&&width| width > 1).count(),
            _ => usual(widths.iter().copied()).1,
        };
        titles < fitting && 2 * fitting > widths.len() - titles
    };
    let wish = Wish::new(source, None, None);
    let has_header = !matches!(by_header(&mut Lines::of_text(text), &wish), Ok(None));
    (source.format == Format::Tsv && is_regular(Dialect::tsv(text)))
        || (has_header && Dialect::choices(source.format, text).into_iter().any(is_regular))
}
