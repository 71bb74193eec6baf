//! A rank's number among the ranks that run a task.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankId {
    /// It counts from 0.
    pub rank: usize,
    /// How many ranks there are: the world size.
    pub ranks: usize,
}

impl RankId {
    pub const ALONE: Self = Self { rank: 0, ranks: 1 };

    /// This rank's part of `count` things. The parts are in rank order, and as even as can be.
    pub fn share(self, count: usize) -> Range<usize> {
        mmt_ops::share(count, self.rank, self.ranks)
    }

    /// Whether this is rank 0, which reports and writes for all.
    pub fn is_first(self) -> bool {
        self.rank == 0
    }

    /// The id of every rank, this one included.
    pub(crate) fn all(self) -> impl Iterator<Item = Self> {
        (0..self.ranks).map(move |rank| Self { rank, ..self })
    }
}
