//! Products with a matrix that is mostly zeros, which cost only its other elements.

mod pattern;
mod strip;

use std::cell::RefCell;
use std::ops::Range;

pub(super) use self::pattern::{Marks, Pattern};
use self::strip::{Strip, WORDS, Words};
use super::buffer::{Buffer, LINE};
use super::copy::{laid_out, transpose};
use super::simd::{add_scaled, prefetch, vectorised};
use super::threads::each;
use super::tile::Onto;
use super::view::{View, ViewMut, blocks};
use crate::Precision;

/// The rows of a strip that are laid out at once, which stay in the cache meanwhile.
const PACKED_ROWS: usize = 256;

thread_local! {
    static SCRATCH: RefCell<[Buffer; 2]> = RefCell::default();
}

/// The dense factor. It is cut into strips of columns, so that the rows which a sparse factor
/// picks from one are in the second-level cache.
pub(super) struct Strips {
    precision: Precision,
    words: Buffer,
    rows: usize,
    columns: usize,
}

impl Strips {
    /// It rounds what it holds to `precision`. The sparse factor must come rounded.
    pub fn new(precision: Precision) -> Self {
        Self { precision, words: Buffer::default(), rows: 0, columns: 0 }
    }

    pub fn pack(&mut self, matrix: View) {
        let precision = self.precision;
        self.fill([matrix.rows(), matrix.columns()], |rows, columns, output| {
            let block = matrix.select(rows, columns);
            vectorised! {
                for (row, words) in output.iter_mut().enumerate() {
                    // The processor does not look ahead from one short row to the next by itself.
                    let ahead = block.start().wrapping_add((row + 8) * block.stride());
                    (0..block.columns()).step_by(LINE).for_each(|at| prefetch(ahead.wrapping_add(at)));
                    let (low, high) = block.row(row).split_at(WORDS.min(block.columns()));
                    strip::join(precision, low, high, words);
                }
            }
        });
    }

    pub fn pack_transposed(&mut self, matrix: View) {
        let precision = self.precision;
        self.fill([matrix.columns(), matrix.rows()], |rows, columns, output| {
            let block = matrix.select(columns, rows);
            let row = |row| if row < block.rows() { block.row(row) } else { &[] };
            SCRATCH.with_borrow_mut(|[scratch, _]| {
                let joined = laid_out(scratch, [WORDS, block.columns()], |floats, stride| {
                    vectorised! {
                        for (word, words) in floats.chunks_mut(stride).enumerate() {
                            strip::join(precision, row(word), row(WORDS + word), words);
                        }
                    }
                });
                transpose(joined, ViewMut::new(output.as_flattened_mut(), WORDS));
            });
        });
    }

    /// `output = sparse · self + onto`
    pub fn multiply(&self, pattern: &Pattern, values: &[f32], onto: Onto, output: ViewMut) {
        each(output.row_blocks(task_rows(pattern)), |(rows, mut output)| {
            for (columns, strip) in self.strips() {
                let onto = onto.select(columns.clone());
                let output = output.select(0..rows.len(), columns);
                strip.multiply(pattern, rows.clone(), values, onto, output);
            }
        });
    }

    /// `output += (sparse · self)ᵀ`
    pub fn add_transposed(&self, pattern: &Pattern, values: &[f32], output: ViewMut) {
        each(output.column_blocks(task_rows(pattern)), |(rows, mut output)| {
            SCRATCH.with_borrow_mut(|[plain, turned]| {
                for (columns, strip) in self.strips() {
                    for part in blocks(rows.len(), WORDS) {
                        let (height, width) = (part.len(), columns.len());
                        let rows = rows.start + part.start..rows.start + part.end;
                        let plain = plain.resize(height * width);
                        strip.multiply(
                            pattern,
                            rows,
                            values,
                            Onto::Zero,
                            ViewMut::new(plain, width),
                        );
                        let turned = turned.resize(height * width);
                        transpose(View::new(plain, width), ViewMut::new(turned, height));
                        let mut output = output.select(columns.clone(), part);
                        vectorised! {
                            for (row, terms) in turned.chunks(height).enumerate() {
                                add_scaled(output.row(row), 1.0, terms);
                            }
                        }
                    }
                }
            });
        });
    }

    /// Gives the elements of `self · otherᵀ` that `pattern` lists.
    pub fn sample(&self, other: &Self, pattern: &Pattern, values: &mut [f32]) {
        each(pattern.split(task_rows(pattern), values), |(rows, values)| {
            values.fill(0.0);
            for ((_, left), (_, right)) in self.strips().zip(other.strips()) {
                left.add_samples(right, pattern, rows.clone(), values);
            }
        });
    }

    fn width(&self) -> usize {
        size_of::<Words>() / self.precision.bytes()
    }

    fn strips(&self) -> impl Iterator<Item = (Range<usize>, Strip<'_>)> {
        let strips = self.words.as_chunks().0.chunks(self.rows);
        blocks(self.columns, self.width())
            .zip(strips.map(|rows| Strip { rows, precision: self.precision }))
    }

    /// `fill` is given some rows and the columns of one strip.
    fn fill(
        &mut self,
        [rows, columns]: [usize; 2],
        fill: impl Fn(Range<usize>, Range<usize>, &mut [Words]) + Send + Sync,
    ) {
        (self.rows, self.columns) = (rows, columns);
        let width = self.width();
        let words = self.words.resize(columns.div_ceil(width) * rows * WORDS).as_chunks_mut().0;
        let tasks =
            words.chunks_mut(rows).zip(blocks(columns, width)).flat_map(|(strip, columns)| {
                let parts = blocks(rows, PACKED_ROWS).zip(strip.chunks_mut(PACKED_ROWS));
                parts.map(move |(rows, words)| (rows, columns.clone(), words))
            });
        each(tasks, |(rows, columns, words)| fill(rows, columns, words));
    }
}

/// Each task reads the strips from afar, so it is tall if the threads still get even shares.
fn task_rows(pattern: &Pattern) -> usize {
    let count = pattern.rows().div_ceil(1024).next_multiple_of(rayon::current_num_threads());
    pattern.rows().div_ceil(count).next_multiple_of(LINE)
}
