//! The table of a test set's turns, which a job writes for a spreadsheet and for the dashboard.

use csv::{ReaderBuilder, Terminator, WriterBuilder};
use mmt_spec::ConfidenceScores;
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The least confident turns are one in so many.
const TENTH: usize = 10;

/// One translated turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnRow {
    /// The dialogue's id, as its file has it.
    pub dialogue: String,
    /// The turn's place in its dialogue, from 1.
    pub turn: usize,
    pub speaker: String,
    pub source: String,
    /// A blind test set leaves it empty, and has no `chrf`.
    pub reference: String,
    pub output: String,
    pub chrf: Option<f64>,
    pub confidence: f32,
}

impl TurnRow {
    fn map_texts(self, change: impl Fn(String) -> String) -> Self {
        Self {
            dialogue: change(self.dialogue),
            speaker: change(self.speaker),
            source: change(self.source),
            reference: change(self.reference),
            output: change(self.output),
            ..self
        }
    }
}

/// A spreadsheet would run such a cell as a formula, unless a space stands before it.
fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Gives the rows as CSV, with scores rounded to what a reader can use.
pub fn to_csv(rows: &[TurnRow]) -> Vec<u8> {
    // Excel reads UTF-8 only after a byte order mark.
    let bytes = Vec::from("\u{feff}");
    let mut writer = WriterBuilder::new().terminator(Terminator::CRLF).from_writer(bytes);
    for row in rows {
        let mut row =
            row.clone().map_texts(|text| if is_formula(&text) { format!(" {text}") } else { text });
        row.chrf = row.chrf.map(|chrf| (chrf * 100.0).round() / 100.0);
        row.confidence = (row.confidence * 1e4).round() / 1e4;
        writer.serialize(row).expect("a row is text and numbers");
    }
    writer.into_inner().expect("memory can be written")
}

/// Reads what [`to_csv`] wrote.
pub fn from_csv(text: &str) -> csv::Result<Vec<TurnRow>> {
    let unguarded = |text: String| match text.strip_prefix(' ') {
        Some(rest) if is_formula(rest) => rest.to_owned(),
        _ => text,
    };
    let rows = ReaderBuilder::new().from_reader(text.as_bytes()).into_deserialize::<TurnRow>();
    rows.map(|row| Ok(row?.map_texts(unguarded))).collect()
}

/// Compares the least confident tenth of the turns with the rest. Under ten turns have no tenth.
pub fn by_confidence(rows: &[TurnRow]) -> Result<Option<ConfidenceScores>> {
    let mut sorted: Vec<_> = rows.iter().collect();
    sorted.sort_by(|a, b| a.confidence.total_cmp(&b.confidence));
    let (tenth, rest) = sorted.split_at(rows.len() / TENTH);
    let Some(last) = tenth.last() else { return Ok(None) };
    let chrf = |rows: &[&TurnRow]| {
        let (outputs, references): (Vec<_>, Vec<_>) =
            rows.iter().map(|row| (&row.output, &row.reference)).unzip();
        mmt_metrics::chrf(&outputs, &[references]).map(|score| score.value)
    };
    Ok(Some(ConfidenceScores {
        up_to: last.confidence,
        chrf_of_tenth: chrf(tenth)?,
        chrf_of_rest: chrf(rest)?,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula_and_every_text_comes_back() {
        let texts = ["=1+1", " @x", "- a\n- b", "+49 30", " plain, \"quoted\"", ""];
        let rows =
            texts.map(|text| TurnRow { turn: 1, ..TurnRow::default() }.map_texts(|_| text.into()));
        let csv = String::from_utf8(to_csv(&rows)).unwrap();
        assert!(csv.starts_with(
            "\u{feff}dialogue,turn,speaker,source,reference,output,chrf,confidence\r\n"
        ));
        for record in csv::Reader::from_reader(csv.as_bytes()).records() {
            assert!(record.unwrap().iter().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
        }
        assert_eq!(from_csv(&csv).unwrap(), rows);
    }

    #[test]
    fn the_least_confident_tenth_is_scored_apart() {
        let row = |at: usize| TurnRow {
            reference: "abc".into(),
            output: if at < 2 { "xyz" } else { "abc" }.into(),
            confidence: at as f32 / 20.0,
            ..TurnRow::default()
        };
        let rows: Vec<_> = (0..20).rev().map(row).collect();
        let expected = ConfidenceScores { up_to: 0.05, chrf_of_tenth: 0.0, chrf_of_rest: 100.0 };
        assert_eq!(by_confidence(&rows).unwrap(), Some(expected));
        assert_eq!(by_confidence(&rows[..9]).unwrap(), None);
    }
}
