//! A rank's place among those that run a task.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    /// From 0.
    pub rank: usize,
    pub ranks: usize,
}

impl Seat {
    pub const ALONE: Self = Self { rank: 0, ranks: 1 };

    /// This rank's part of `count` things. The parts are in rank order, and as even as can be.
    pub fn share(self, count: usize) -> Range<usize> {
        count * self.rank / self.ranks..count * (self.rank + 1) / self.ranks
    }

    /// Whether this is the rank that reports and writes.
    pub(crate) fn leads(self) -> bool {
        self.rank == 0
    }

    /// Every rank's seat, this one's included.
    pub(crate) fn all(self) -> impl Iterator<Item = Self> {
        (0..self.ranks).map(move |rank| Self { rank, ..self })
    }
}
