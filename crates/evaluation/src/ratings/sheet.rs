//! A rater's CSV file: written for any spreadsheet to open, and read as any of them saves it.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord, WriterBuilder};

use crate::error::{Error, Result};

/// Each criterion has a heading, and a question that it asks.
pub const CRITERIA: [(&str, &str); 3] = [
    ("coherence", "Does the translation make sense after the earlier turns?"),
    ("speaker consistency", "Does it keep the manner of the person who speaks?"),
    ("fluency", "Is it fluent and grammatical?"),
];
/// The prefix keeps a spreadsheet from taking an id for a number.
pub const ID_PREFIX: &str = "row_";
const ID: &str = "id";
const MAX_BYTES: u64 = 256 << 20;

/// Yes or no, for each of [`CRITERIA`].
pub type Rating = [bool; CRITERIA.len()];

/// A translation to rate. Its texts are made by [`utterance`].
pub struct Row {
    pub id: String,
    pub context: String,
    pub source: String,
    pub translation: String,
}

/// A turn as a line of a cell. The speaker's letter keeps a spreadsheet from taking it for a
/// formula, a number or a date.
pub fn utterance(speaker: char, text: &str) -> String {
    let mut line = format!("{speaker}: ");
    let is_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    for c in text.replace(is_break, " ").chars() {
        // Opened with the wrong separator, a cell could begin after any comma or semicolon.
        if "=+-@".contains(c) && line.trim_end_matches(['"', ' ']).ends_with([',', ';']) {
            line.push('\u{2060}');
        }
        line.push(c);
    }
    line
}

pub fn to_csv<'a>(rows: impl Iterator<Item = &'a Row>, separator: u8) -> csv::Result<Vec<u8>> {
    // Excel reads UTF-8 only after a byte order mark.
    let mut bytes = Vec::from("\u{feff}");
    let mut writer = WriterBuilder::new()
        .delimiter(separator)
        .terminator(csv::Terminator::CRLF)
        .from_writer(&mut bytes);
    let headings = [ID, "earlier turns", "source", "translation"].into_iter();
    writer.write_record(headings.chain(CRITERIA.map(|(heading, _)| heading)))?;
    for Row { id, context, source, translation } in rows {
        let cells = [id, context, source, translation].map(String::as_str).into_iter();
        writer.write_record(cells.chain(CRITERIA.map(|_| "")))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(bytes)
}

/// The rating of each of `ids`. Rows and columns may be in any order.
pub fn read(path: &Path, ids: &[&str]) -> Result<Vec<Rating>> {
    let refuse = |cause: String| Error::Invalid(format!("{}{cause}", path.display()));
    let text = read_text(path).map_err(|cause| refuse(format!(": {cause}")))?;
    let found =
        [b',', b';', b'\t'].into_iter().find_map(|separator| below_headings(&text, separator));
    let (Columns { id: id_column, criteria }, records) = found.ok_or_else(|| {
        let headings = CRITERIA.map(|(heading, _)| heading).join(", ");
        refuse(format!(": no row has the headings {ID}, {headings}; save the sheet as CSV"))
    })?;

    let places: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
    let mut ratings = vec![None; ids.len()];
    for (row, record) in records {
        let cell = |column| record.get(column).unwrap_or_default().trim().to_lowercase();
        let id = cell(id_column);
        // An empty row, or one of the rater's notes or totals.
        if !id.starts_with(ID_PREFIX) {
            continue;
        }
        let refuse = |cause: String| refuse(format!(": row {row}, {id}: {cause}"));
        let place: usize =
            *places.get(id.as_str()).ok_or_else(|| refuse("the key has no such id".into()))?;
        let mut rating = Rating::default();
        for ((answer, column), (heading, _)) in rating.iter_mut().zip(criteria).zip(CRITERIA) {
            let typed = cell(column);
            *answer = yes_or_no(&typed).ok_or_else(|| {
                refuse(format!("{heading} is {typed:?}; write 1 for yes or 0 for no"))
            })?;
        }
        if ratings[place].replace(rating).is_some() {
            return Err(refuse("an earlier row has this id too".into()));
        }
    }
    let ratings = ratings.into_iter().zip(ids);
    ratings
        .map(|(rating, id)| rating.ok_or_else(|| refuse(format!(": no row has the id {id}"))))
        .collect()
}

/// Ids and ratings are ASCII, so it does no harm that a legacy encoding garbles the other cells.
fn read_text(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(std::io::Error::other(format!("it is over {} MiB", MAX_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

struct Columns {
    id: usize,
    criteria: [usize; CRITERIA.len()],
}

/// Finds the row of headings, and gives the rows after it with their numbers.
fn below_headings(
    text: &str,
    separator: u8,
) -> Option<(Columns, impl Iterator<Item = (usize, StringRecord)>)> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true);
    // Valid text in memory, with rows of any length, cannot fail.
    let mut records = (1..).zip(reader.from_reader(text.as_bytes()).into_records().flatten());
    let columns = records.find_map(|(_, record)| {
        let plain = |cell: &str| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let column = |heading| record.iter().position(|cell| plain(cell) == plain(heading));
        let criteria: Option<Vec<_>> =
            CRITERIA.iter().map(|(heading, _)| column(heading)).collect();
        Some(Columns { id: column(ID)?, criteria: criteria?.try_into().ok()? })
    })?;
    Some((columns, records))
}

fn yes_or_no(cell: &str) -> Option<bool> {
    match cell.trim_start_matches('\'') {
        // A Chinese keyboard types wide digits.
        "yes" | "y" | "true" | "１" => Some(true),
        "no" | "n" | "false" | "０" => Some(false),
        number => match number.replace(',', ".").parse::<f64>().ok()? {
            1.0 => Some(true),
            0.0 => Some(false),
            _ => None,
        },
    }
}
