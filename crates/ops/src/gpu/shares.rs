//! Which rank sums and updates which part of the parameters.
//!
//! Ranks work in teams, which grow level by level: each rank alone, the ranks of each node, and then
//! all ranks. A team divides each bucket among its members. A member's part is its *slice*, and at
//! the last level its *share*. As a node sums within itself first, a gradient leaves it only once.

use std::ops::Range;

use super::Topology;
use super::buckets::buckets;
use crate::layout::Trained;
use crate::{Layout, share};

/// About this many chunks keep every GPU busy, and one block sums their squares in a moment.
const MOST_CHUNKS: usize = 16_384;
/// What a block of 256 threads loads at once.
const CHUNK_UNIT: usize = 1024;

/// Ranges are of the packed buffer, unless they are called flat.
pub(super) struct Shares {
    pub rank: usize,
    pub ranks: usize,
    /// From the end of the buffer to its start.
    pub buckets: Vec<Range<usize>>,
    /// Slices are whole chunks, counted from their bucket's start. It depends on the model alone.
    pub chunk: usize,
    /// The teams of each level, as ranges of ranks.
    pub levels: Vec<Vec<Range<usize>>>,
    /// Each run of trained parameters, flat and packed.
    runs: Vec<[Range<usize>; 2]>,
}

/// What two ranges have in common, if anything.
pub(super) fn overlap(one: &Range<usize>, other: &Range<usize>) -> Option<Range<usize>> {
    Some(one.start.max(other.start)..one.end.min(other.end)).filter(|both| !both.is_empty())
}

impl Shares {
    pub fn new(layout: &Layout, trained: &Trained, topology: &Topology) -> Self {
        let ranks = topology.ranks();
        let teams = |sizes: &[usize]| -> Vec<_> {
            let start = |team: usize| sizes[..team].iter().sum::<usize>();
            (0..sizes.len()).map(|team| start(team)..start(team + 1)).collect()
        };
        let mut levels = vec![teams(&vec![1; ranks]), teams(&topology.nodes), teams(&[ranks])];
        levels.dedup();
        Self {
            rank: topology.rank,
            ranks,
            buckets: buckets(layout, trained),
            chunk: trained.size().div_ceil(MOST_CHUNKS).next_multiple_of(CHUNK_UNIT),
            levels,
            runs: trained.parts(0..layout.size()).collect(),
        }
    }

    /// The length of the packed buffer.
    pub fn size(&self) -> usize {
        self.buckets[0].end
    }

    pub fn team(&self, level: usize, rank: usize) -> Range<usize> {
        let teams = &self.levels[level];
        teams[teams.partition_point(|team| team.end <= rank)].clone()
    }

    pub fn slice(&self, bucket: usize, level: usize, rank: usize) -> Range<usize> {
        let (whole, team) = (&self.buckets[bucket], self.team(level, rank));
        let chunks = share(whole.len().div_ceil(self.chunk), rank - team.start, team.len());
        let border = |chunk: usize| (whole.start + chunk * self.chunk).min(whole.end);
        border(chunks.start)..border(chunks.end)
    }

    pub fn share(&self, bucket: usize, rank: usize) -> Range<usize> {
        self.slice(bucket, self.levels.len() - 1, rank)
    }

    /// The parts of a bucket that the other ranks update.
    pub fn foreign(&self, bucket: usize) -> impl Iterator<Item = Range<usize>> {
        let (whole, own) = (&self.buckets[bucket], self.share(bucket, self.rank));
        [whole.start..own.start, own.end..whole.end].into_iter().filter(|part| !part.is_empty())
    }

    /// How many chunks the buckets before `bucket` have.
    pub fn chunks_before(&self, bucket: usize) -> usize {
        self.buckets[..bucket].iter().map(|whole| whole.len().div_ceil(self.chunk)).sum()
    }

    /// How many floats this rank's shares of the buckets before `bucket` have. Its moments are those
    /// shares, end to end.
    pub fn owned_before(&self, bucket: usize) -> usize {
        (0..bucket).map(|earlier| self.share(earlier, self.rank).len()).sum()
    }

    /// The pieces of a packed range, each flat and packed.
    pub fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = [Range<usize>; 2]> {
        self.runs.iter().filter_map(move |[flat, packed]| {
            let piece = overlap(packed, &range)?;
            let start = flat.start + (piece.start - packed.start);
            Some([start..start + piece.len(), piece])
        })
    }

    /// The flat pieces of this rank's share of a bucket, each with its start in the rank's moments.
    pub fn own_pieces(&self, bucket: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        let (own, before) = (self.share(bucket, self.rank), self.owned_before(bucket));
        let start = own.start;
        self.pieces(own).map(move |[flat, packed]| (flat, before + packed.start - start))
    }
}
