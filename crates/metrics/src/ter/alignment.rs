//! Edit distance within a band around the diagonal, and the alignment behind it.

use std::ops::Range;

const BAND_RADIUS: f64 = 25.0;
/// The cost of a cell outside the band. Adding to it cannot overflow.
const UNREACHABLE: usize = usize::MAX / 2;

pub(super) struct Alignment {
    pub edits: usize,
    pub hypothesis_wrong: Vec<bool>,
    pub reference_wrong: Vec<bool>,
    /// Item `n` is how many words of the hypothesis are used up with the reference's `n`th word.
    pub consumed: Vec<usize>,
}

/// Compares hypotheses of one length with one reference.
pub(super) struct Aligner<'a> {
    reference: &'a [u32],
    /// There is one for each prefix of the hypothesis, from the empty one.
    rows: Vec<Row>,
}

/// The edits from a prefix of the hypothesis to each prefix of the reference in `band`.
struct Row {
    band: Range<usize>,
    costs: Vec<usize>,
}

impl Row {
    fn cost(&self, column: usize) -> usize {
        self.costs.get(column.wrapping_sub(self.band.start)).copied().unwrap_or(UNREACHABLE)
    }
}

impl<'a> Aligner<'a> {
    pub fn new(hypothesis_words: usize, reference: &'a [u32]) -> Self {
        let columns = reference.len() + 1;
        let slope = reference.len() as f64 / hypothesis_words.max(1) as f64;
        // On a steep diagonal, the band widens so that one row's still touches the next.
        let extra = if slope / 2.0 > BAND_RADIUS { slope / 2.0 } else { 0.0 };
        let radius = (BAND_RADIUS + extra).ceil() as usize;

        let mut rows = vec![Row { band: 0..columns, costs: (0..columns).collect() }];
        rows.extend((1..=hypothesis_words).map(|row| {
            let diagonal = (row as f64 * slope) as usize;
            let band = diagonal.saturating_sub(radius)..columns.min(diagonal + radius);
            Row { costs: vec![UNREACHABLE; band.len()], band }
        }));
        Self { reference, rows }
    }

    pub fn edits(&mut self, hypothesis: &[u32]) -> usize {
        for (index, word) in hypothesis.iter().enumerate() {
            let (done, rest) = self.rows.split_at_mut(index + 1);
            let (above, row) = (&done[index], &mut rest[0]);
            let mut left = UNREACHABLE;
            for (column, cost) in row.band.clone().zip(&mut row.costs) {
                *cost = left.min(above.cost(column)) + 1;
                if column > 0 {
                    let differs = *word != self.reference[column - 1];
                    *cost = (*cost).min(above.cost(column - 1) + usize::from(differs));
                }
                left = *cost;
            }
        }
        self.rows[hypothesis.len()].cost(self.reference.len())
    }

    /// On a tie, the path back pairs two words, or else drops a word of the hypothesis.
    pub fn align(&mut self, hypothesis: &[u32]) -> Alignment {
        let (mut row, mut column) = (hypothesis.len(), self.reference.len());
        let mut alignment = Alignment {
            edits: self.edits(hypothesis),
            hypothesis_wrong: vec![true; row],
            reference_wrong: vec![true; column],
            consumed: vec![0; column + 1],
        };
        while row > 0 && column > 0 {
            let (cost, above) = (self.rows[row].cost(column), &self.rows[row - 1]);
            let differs = hypothesis[row - 1] != self.reference[column - 1];
            alignment.consumed[column] = row;
            if cost == above.cost(column - 1) + usize::from(differs) {
                (row, column) = (row - 1, column - 1);
                alignment.hypothesis_wrong[row] = differs;
                alignment.reference_wrong[column] = differs;
            } else if cost == above.cost(column) + 1 {
                row -= 1;
            } else {
                column -= 1;
            }
        }
        alignment
    }
}
