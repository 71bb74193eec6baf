//! Borrowed matrices whose rows may lie apart, which slices cannot express: the gradients of
//! queries, keys and values are interleaved, and are written at once.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Range;

use crate::program::{Matrix, Region};

/// Row i is the `columns` floats at `start + i * stride`, all borrowed as `Access` would be.
#[derive(Clone, Copy)]
pub(super) struct Strided<Access> {
    start: *mut f32,
    rows: usize,
    columns: usize,
    stride: usize,
    access: PhantomData<Access>,
}

pub(super) type View<'a> = Strided<&'a [f32]>;
pub(super) type ViewMut<'a> = Strided<&'a mut [f32]>;

// SAFETY: a view gives exactly the access that `Access` gives.
unsafe impl<Access: Send> Send for Strided<Access> {}
// SAFETY: as above.
unsafe impl<Access: Sync> Sync for Strided<Access> {}

impl<Access> Strided<Access> {
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn start(&self) -> *mut f32 {
        self.start
    }

    /// The caller sees to it that `Other` fits how this view is borrowed.
    #[inline(always)]
    fn part<Other>(&self, rows: Range<usize>, columns: Range<usize>) -> Strided<Other> {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        assert!(columns.start <= columns.end && columns.end <= self.columns);
        Strided {
            start: self.start.wrapping_add(rows.start * self.stride + columns.start),
            rows: rows.len(),
            columns: columns.len(),
            stride: self.stride,
            access: PhantomData,
        }
    }

    #[inline(always)]
    fn row_start(&self, row: usize) -> *mut f32 {
        assert!(row < self.rows);
        self.start.wrapping_add(row * self.stride)
    }

    #[inline(always)]
    fn dense(start: *mut f32, len: usize, columns: usize) -> Self {
        Self { start, rows: len / columns, columns, stride: columns, access: PhantomData }
    }
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn new(floats: &'a [f32], columns: usize) -> Self {
        Self::dense(floats.as_ptr().cast_mut(), floats.len(), columns)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [f32] {
        // SAFETY: the row is part of the view.
        unsafe { std::slice::from_raw_parts(self.row_start(row), self.columns) }
    }

    #[inline(always)]
    pub fn select(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        self.part(rows, columns)
    }
}

impl<'a> ViewMut<'a> {
    #[inline(always)]
    pub fn new(floats: &'a mut [f32], columns: usize) -> Self {
        Self::dense(floats.as_mut_ptr(), floats.len(), columns)
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [f32] {
        // SAFETY: the row is part of the view, which stays borrowed while the row lives.
        unsafe { std::slice::from_raw_parts_mut(self.row_start(row), self.columns) }
    }

    #[inline(always)]
    pub fn select(&mut self, rows: Range<usize>, columns: Range<usize>) -> ViewMut<'_> {
        self.part(rows, columns)
    }

    pub fn fill(&mut self, value: f32) {
        (0..self.rows).for_each(|row| self.row(row).fill(value));
    }

    /// Takes its first `rows` away.
    pub fn split_off_rows(&mut self, rows: usize) -> Self {
        let first = self.part(0..rows, 0..self.columns);
        *self = self.part(rows..self.rows, 0..self.columns);
        first
    }

    /// Cuts it into blocks of at most `size` rows, each with the rows that it holds.
    pub fn row_blocks(self, size: usize) -> impl Iterator<Item = (Range<usize>, Self)> {
        blocks(self.rows, size).map(move |rows| (rows.clone(), self.part(rows, 0..self.columns)))
    }

    pub fn column_blocks(self, size: usize) -> impl Iterator<Item = (Range<usize>, Self)> {
        blocks(self.columns, size).map(move |part| (part.clone(), self.part(0..self.rows, part)))
    }
}

/// Cuts `0..len` into ranges of at most `size`.
#[inline(always)]
pub(super) fn blocks(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// Hands out the matrices of one call, and panics if one that is written overlaps another.
pub(super) struct Operands<'a> {
    weights: &'a [f32],
    /// The gradients, the arena and the memory, each as one row.
    writable: [ViewMut<'a>; 3],
    /// Lists the matrices that the current call holds, and whether it writes each.
    borrowed: RefCell<Vec<(Matrix, bool)>>,
}

impl<'a> Operands<'a> {
    pub fn new(weights: &'a [f32], writable: [&'a mut [f32]; 3]) -> Self {
        let one_row = |floats: &mut [f32]| {
            ViewMut::dense(floats.as_mut_ptr(), floats.len(), floats.len().max(1))
        };
        Self { weights, writable: writable.map(one_row), borrowed: RefCell::default() }
    }

    pub fn weights(&self) -> &'a [f32] {
        self.weights
    }

    /// The whole buffer of gradients, as a matrix of one row.
    pub fn gradients(&self) -> ViewMut<'_> {
        self.write(Matrix::dense(Region::Gradients, 0, 1, self.writable[0].columns))
    }

    pub fn read(&self, matrix: Matrix) -> View<'_> {
        self.borrow(matrix, false)
    }

    pub fn write(&self, matrix: Matrix) -> ViewMut<'_> {
        assert_ne!(matrix.region, Region::Weights);
        self.borrow(matrix, true)
    }

    /// Takes everything back.
    pub fn end_call(&mut self) {
        self.borrowed.get_mut().clear();
    }

    fn borrow<Access>(&self, matrix: Matrix, written: bool) -> Strided<Access> {
        let writable = |index: usize| {
            let region = &self.writable[index];
            (region.start, region.rows * region.columns)
        };
        let (start, len) = match matrix.region {
            Region::Weights => (self.weights.as_ptr().cast_mut(), self.weights.len()),
            Region::Gradients => writable(0),
            Region::Arena => writable(1),
            Region::Memory => writable(2),
        };
        let Matrix { offset, rows, columns, stride, .. } = matrix;
        assert!(columns <= stride && end(matrix) <= len, "{matrix:?} is out of bounds");
        let mut borrowed = self.borrowed.borrow_mut();
        for &(other, other_written) in borrowed.iter() {
            let conflict = (written || other_written) && overlap(matrix, other);
            assert!(!conflict, "{matrix:?} overlaps {other:?}");
        }
        borrowed.push((matrix, written));
        Strided { start: start.wrapping_add(offset), rows, columns, stride, access: PhantomData }
    }
}

fn end(matrix: Matrix) -> usize {
    matrix.offset + (matrix.rows - 1) * matrix.stride + matrix.columns
}

fn overlap(a: Matrix, b: Matrix) -> bool {
    let (first, second) = if a.offset <= b.offset { (a, b) } else { (b, a) };
    let shift = second.offset - first.offset;
    let side_by_side =
        a.stride == b.stride && first.columns <= shift && shift + second.columns <= a.stride;
    a.region == b.region && second.offset < end(first) && !side_by_side
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_both(first: Range<usize>, second: Range<usize>) {
        let mut arena = [0.0; 32];
        let operands = Operands::new(&[], [&mut [], &mut arena, &mut []]);
        let whole = Matrix::dense(Region::Arena, 0, 4, 8);
        let parts = [first, second].map(|c| operands.write(whole.select_columns(c.start, c.len())));
        parts.into_iter().zip([1.0, 2.0]).for_each(|(mut part, value)| part.fill(value));
        assert_eq!(arena[24..], [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0]);
    }

    #[test]
    fn interleaved_columns_are_borrowed_together() {
        write_both(0..3, 3..8);
    }

    #[test]
    #[should_panic(expected = "overlaps")]
    fn shared_columns_are_not() {
        write_both(0..4, 3..8);
    }
}
