//! Sums over rows, for a target whose blocks run in no fixed order.
//!
//! A float that many blocks added to would round differently in each run. So each block writes a
//! row of partial sums, and a later call adds the rows up in a fixed order.

use std::mem;

use super::{Call, Lowering, Matrix};

/// Adds the sum of `input`'s rows to `total`, which is one row of the gradients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sum {
    pub input: Matrix,
    /// Partial sums are f32, whatever the precision of the states.
    pub is_partial: bool,
    pub total: Matrix,
}

impl Sum {
    /// The most in one call. They read enough to fill a GPU, and delay their bucket but little.
    pub const MOST: usize = 24;
    /// The kernels that give each row a warp have so many warps in a block.
    pub const BLOCK_ROWS: usize = 8;

    /// Enough blocks to fill a GPU, and few enough that their partial sums are small.
    pub fn norm_blocks(rows: usize) -> usize {
        rows.div_ceil(Self::BLOCK_ROWS).min(256)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let [own, other] = [self.total, other.total];
        own.offset < other.offset + other.columns && other.offset < own.offset + own.columns
    }
}

/// Partial sums in which several totals each have their columns.
pub(super) struct SharedPartials {
    pub partials: Matrix,
    columns: Vec<(Matrix, usize)>,
}

impl SharedPartials {
    /// The first of `total`'s columns.
    pub fn column(&self, total: Matrix) -> usize {
        self.columns.iter().find(|(known, _)| *known == total).expect("a total that was listed").1
    }
}

impl Lowering<'_> {
    /// Adds the sum of `input`'s rows to the gradient `total`.
    pub(super) fn column_sums(&mut self, input: Matrix, total: Matrix, deferrable: bool) {
        let sum = Sum { input, is_partial: false, total };
        match (self.target.defers, deferrable) {
            (false, _) => self.call_maybe_late(Call::ColumnSums { input, sums: total }, deferrable),
            (true, false) => self.call(Call::Sums(vec![sum])),
            (true, true) => self.unsummed.push(sum),
        }
    }

    /// Where the `blocks` of a kernel put the gradient of a vector, unless that is frozen.
    pub(super) fn gradient_in_parts(&mut self, vector: Matrix, blocks: usize) -> Option<Matrix> {
        let total = self.gradient_of(vector)?;
        Some(self.partials(total, blocks).unwrap_or(total))
    }

    /// If the target needs them, makes `rows` of partial sums that will be added to `total`.
    pub(super) fn partials(&mut self, total: Matrix, rows: usize) -> Option<Matrix> {
        self.shared_partials([total], rows).map(|shared| shared.partials)
    }

    /// [`Self::partials`] for several totals, which may come in any order and more than once.
    pub(super) fn shared_partials(
        &mut self,
        totals: impl IntoIterator<Item = Matrix>,
        rows: usize,
    ) -> Option<SharedPartials> {
        if !self.target.defers {
            return None;
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_unstable_by_key(|total| (total.offset, total.columns));
        totals.dedup();
        let (mut columns, mut width) = (Vec::new(), 0);
        for total in totals {
            columns.push((total, width));
            // The kernel reads eight columns at once.
            width += total.columns.next_multiple_of(8);
        }
        let partials = self.floats(rows, width);
        for &(total, column) in &columns {
            // An offset counts elements of the states, and not floats.
            let offset = partials.offset + column * size_of::<f32>() / self.target.element_bytes;
            let input = Matrix { offset, columns: total.columns, ..partials };
            self.unsummed.push(Sum { input, is_partial: true, total });
        }
        Some(SharedPartials { partials, columns })
    }

    /// Makes calls of the waiting sums until fewer than `least` are left.
    pub(super) fn call_sums(&mut self, least: usize) {
        while self.unsummed.len() >= least {
            let mut sums: Vec<Sum> = Vec::new();
            for sum in mem::take(&mut self.unsummed) {
                if sums.len() < Sum::MOST && !sums.iter().any(|taken| taken.overlaps(&sum)) {
                    sums.push(sum);
                } else {
                    self.unsummed.push(sum);
                }
            }
            self.call_maybe_late(Call::Sums(sums), true);
        }
    }
}
