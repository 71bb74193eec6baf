//! Plans the way of a rank's gradients to their sum: what it adds, sends and receives.
//!
//! Only the sums of whole [`subtrees`] are ever formed. So every addition has the same operands as
//! on a lone rank, and the total has the same bits. A route holds no addresses, and does nothing.

#[cfg(test)]
mod tests;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::shares::{Shares, overlap};
use crate::subtrees;

/// The highest subtree that `kernels/shards.cuh` can add, as a power of two.
const MAX_HEIGHT: u32 = 10;

/// A float of one of two buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Gradients(usize),
    Scratch(usize),
}

impl Place {
    fn after(self, floats: usize) -> Self {
        match self {
            Self::Gradients(offset) => Self::Gradients(offset + floats),
            Self::Scratch(offset) => Self::Scratch(offset + floats),
        }
    }
}

/// The twin of `Term` in `kernels/shards.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Term {
    offset: u64,
    in_scratch: u64,
    shards: u64,
}

/// Adds `count` floats of some of the route's terms, in the order of the tree.
#[derive(Clone, Debug)]
pub(super) struct Sum {
    pub terms: Range<usize>,
    pub output: Place,
    pub count: usize,
}

/// Floats that go to a peer, or come from one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Parcel {
    pub peer: usize,
    pub start: Place,
    pub count: usize,
}

/// Takes a bucket to the next level. A rank adds what it can, and then exchanges slices.
#[derive(Debug, Default)]
pub(super) struct Round {
    pub sums: Vec<Sum>,
    pub sends: Vec<Parcel>,
    pub receives: Vec<Parcel>,
}

#[derive(Debug, Default)]
pub(super) struct Route {
    pub terms: Vec<Term>,
    /// For each of the rank's shards but the last, the sum that takes it out of the gradients.
    pub folds: Vec<Sum>,
    /// For each bucket, its rounds and the sum that leaves the rank's share in the gradients.
    pub buckets: Vec<(Vec<Round>, Sum)>,
    /// How many floats of scratch it needs. The buckets take turns with what the folds leave free.
    pub scratch: usize,
}

/// The sum of a subtree, as far as the rank holds it.
#[derive(Clone)]
struct Held {
    shards: Range<usize>,
    start: Place,
}

impl Held {
    fn after(&self, floats: usize) -> Self {
        Self { shards: self.shards.clone(), start: self.start.after(floats) }
    }
}

struct Planner<'a> {
    shares: &'a Shares,
    counts: &'a [usize],
    route: Route,
    /// Where the unused scratch starts.
    free: usize,
}

impl Route {
    /// `counts` says how many shards each rank has, which is at least one.
    pub fn new(shares: &Shares, counts: &[usize]) -> Self {
        assert!(counts.iter().sum::<usize>() < 2 << MAX_HEIGHT, "too many shards");
        let mut planner = Planner { shares, counts, route: Self::default(), free: 0 };
        let whole = planner.fold();
        let inbox = planner.route.scratch;
        for (bucket, range) in shares.buckets.iter().enumerate() {
            planner.free = inbox;
            let mut held = whole.iter().map(|held| held.after(range.start)).collect();
            let levels = 1..shares.levels.len();
            let rounds = levels.map(|level| planner.round(bucket, level, &mut held)).collect();
            let share = shares.share(bucket, shares.rank);
            let total = planner.sum(&held, Place::Gradients(share.start), share.len());
            planner.route.buckets.push((rounds, total));
        }
        planner.route
    }
}

impl Planner<'_> {
    fn shards_of(&self, ranks: &Range<usize>) -> Range<usize> {
        let before = |rank: usize| self.counts[..rank].iter().sum::<usize>();
        before(ranks.start)..before(ranks.end)
    }

    fn sum(&mut self, held: &[Held], output: Place, count: usize) -> Sum {
        let first = self.route.terms.len();
        self.route.terms.extend(held.iter().map(|Held { shards, start }| {
            let (offset, in_scratch) = match *start {
                Place::Gradients(offset) => (offset, 0),
                Place::Scratch(offset) => (offset, 1),
            };
            Term { offset: offset as u64, in_scratch, shards: shards.len() as u64 }
        }));
        Sum { terms: first..self.route.terms.len(), output, count }
    }

    fn take_scratch(&mut self, floats: usize) -> Place {
        self.free += floats;
        self.route.scratch = self.route.scratch.max(self.free);
        Place::Scratch(self.free - floats)
    }

    /// Plans the folds, and gives what the rank holds after its last shard.
    fn fold(&mut self) -> Vec<Held> {
        let (rank, size) = (self.shares.rank, self.shares.size());
        let own = self.shards_of(&(rank..rank + 1));
        let mut held = Vec::new();
        for shard in own.clone() {
            held.push(Held { shards: shard..shard + 1, start: Place::Gradients(0) });
            if shard + 1 < own.end {
                let shards = subtrees(own.start..shard + 1).last().expect("there is a shard");
                let depth = held.partition_point(|held| held.shards.start < shards.start);
                self.free = depth * size;
                let start = self.take_scratch(size);
                let fold = self.sum(&held.split_off(depth), start, size);
                self.route.folds.push(fold);
                held.push(Held { shards, start });
            }
        }
        held
    }

    /// Plans the round that ends at `level`, and replaces `held` by what it leaves.
    fn round(&mut self, bucket: usize, level: usize, held: &mut Vec<Held>) -> Round {
        let (shares, rank) = (self.shares, self.shares.rank);
        let [old, new] = [level - 1, level].map(|level| shares.slice(bucket, level, rank));
        let [old_team, team] = [level - 1, level].map(|level| shares.team(level, rank));
        let mut round = Round::default();

        let mut sums = Vec::new();
        for shards in subtrees(self.shards_of(&old_team)) {
            let within = held.partition_point(|held| held.shards.end <= shards.end);
            let terms: Vec<_> = held.drain(..within).collect();
            let start = terms[0].start;
            if terms.len() > 1 && !old.is_empty() {
                round.sums.push(self.sum(&terms, start, old.len()));
            }
            sums.push(Held { shards, start });
        }

        // A rank that was alone has all of its new slice, and need not send that to itself.
        let was_alone = old_team.len() == 1;
        for peer in team.clone().filter(|&peer| !(was_alone && peer == rank)) {
            let Some(part) = overlap(&old, &shares.slice(bucket, level, peer)) else { continue };
            let starts = sums.iter().map(|sum| sum.start.after(part.start - old.start));
            round.sends.extend(starts.map(|start| Parcel { peer, start, count: part.len() }));
        }
        for source in shares.levels[level - 1].iter().filter(|it| team.contains(&it.start)) {
            if was_alone && source.start == rank {
                held.extend(sums.iter().map(|sum| sum.after(new.start - old.start)));
                continue;
            }
            for shards in subtrees(self.shards_of(source)) {
                let start = self.take_scratch(new.len());
                round.receives.extend(source.clone().filter_map(|peer| {
                    let part = overlap(&new, &shares.slice(bucket, level - 1, peer))?;
                    let start = start.after(part.start - new.start);
                    Some(Parcel { peer, start, count: part.len() })
                }));
                held.push(Held { shards, start });
            }
        }
        round
    }
}
