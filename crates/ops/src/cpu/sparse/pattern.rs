//! Where a matrix is not zero.

use std::ops::Range;

use crate::cpu::simd::vectorised;
use crate::cpu::threads::{TASK_ROWS, each};
use crate::cpu::view::{View, blocks};

const BITS: usize = u64::BITS as usize;

/// One bit for each element of a matrix, which is set unless that is zero.
#[derive(Default)]
pub(in crate::cpu) struct Marks {
    words: Vec<u64>,
    row_words: usize,
}

impl Marks {
    /// Gives how many it has set.
    pub fn mark(&mut self, matrix: View) -> usize {
        let row_words = matrix.columns().div_ceil(BITS);
        self.row_words = row_words;
        self.words.resize(matrix.rows() * row_words, 0);
        let tasks =
            blocks(matrix.rows(), TASK_ROWS).zip(self.words.chunks_mut(TASK_ROWS * row_words));
        each(tasks, |(rows, words)| {
            vectorised! {
                for (row, words) in rows.zip(words.chunks_mut(row_words)) {
                    let (whole, rest) = matrix.row(row).as_chunks::<BITS>();
                    for (word, values) in words.iter_mut().zip(whole) {
                        *word = bits(values);
                    }
                    if !rest.is_empty() {
                        words[row_words - 1] = bits(rest);
                    }
                }
            }
        });
        vectorised!(count(&self.words))
    }

    fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.row_words..][..self.row_words]
    }
}

#[inline(always)]
fn bits(values: &[f32]) -> u64 {
    let mut word = 0;
    for (bit, &value) in values.iter().enumerate() {
        word |= u64::from(value != 0.0) << bit;
    }
    word
}

#[inline(always)]
fn count(words: &[u64]) -> usize {
    let mut count = 0;
    for word in words {
        count += word.count_ones() as usize;
    }
    count
}

/// Lists some elements of a matrix, row by row. A sparse matrix is this and a value for each.
#[derive(Default)]
pub(in crate::cpu) struct Pattern {
    /// The first entry of each row, and the one after the last.
    starts: Vec<usize>,
    pub columns: Vec<u32>,
}

impl Pattern {
    /// Lists the marked elements, and sets `values` to `value` of each one's row and column.
    pub fn list(
        &mut self,
        marks: &Marks,
        values: &mut Vec<f32>,
        value: impl Fn(usize, usize) -> f32 + Send + Sync,
    ) {
        let mut total = 0;
        self.starts.clear();
        self.starts.push(0);
        vectorised! {
            for words in marks.words.chunks(marks.row_words) {
                total += count(words);
                self.starts.push(total);
            }
        }
        let mut columns = std::mem::take(&mut self.columns);
        columns.resize(total, 0);
        values.resize(total, 0.0);
        let tasks = self.split(TASK_ROWS, &mut columns).zip(self.split(TASK_ROWS, values));
        each(tasks, |((rows, columns), (_, values))| {
            let mut entry = 0;
            for row in rows {
                let first = entry;
                for (place, &word) in marks.row(row).iter().enumerate() {
                    let mut rest = word;
                    while rest != 0 {
                        columns[entry] = (place * BITS) as u32 + rest.trailing_zeros();
                        (entry, rest) = (entry + 1, rest & (rest - 1));
                    }
                }
                for (found, &column) in values[first..entry].iter_mut().zip(&columns[first..]) {
                    *found = value(row, column as usize);
                }
            }
        });
        self.columns = columns;
    }

    /// Becomes the transpose of `other`, which has so many `columns`. `order` gets the entry of
    /// `other` that each of its own was.
    pub fn transpose(&mut self, other: &Self, columns: usize, order: &mut Vec<u32>) {
        // A row's start is counted up as it is filled, which leaves the start of the next.
        self.starts.clear();
        self.starts.resize(columns + 2, 0);
        other.columns.iter().for_each(|&column| self.starts[column as usize + 2] += 1);
        (2..columns + 2).for_each(|row| self.starts[row] += self.starts[row - 1]);
        self.columns.resize(other.columns.len(), 0);
        order.resize(other.columns.len(), 0);
        for row in 0..other.rows() {
            for entry in other.entries(row..row + 1) {
                let place = &mut self.starts[other.columns[entry] as usize + 1];
                (self.columns[*place], order[*place]) = (row as u32, entry as u32);
                *place += 1;
            }
        }
        self.starts.pop();
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start]..self.starts[rows.end]
    }

    /// Cuts a list with an item for each entry into those of `size` rows at a time.
    pub fn split<'a, T>(
        &self,
        size: usize,
        mut items: &'a mut [T],
    ) -> impl Iterator<Item = (Range<usize>, &'a mut [T])> {
        blocks(self.rows(), size).map(move |rows| {
            let own = items.split_off_mut(..self.entries(rows.clone()).len());
            (rows, own.expect("each entry has an item"))
        })
    }
}
