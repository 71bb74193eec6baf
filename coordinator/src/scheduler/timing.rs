//! How an attempt's ranks spend their time, and which of them holds up the others.

use std::collections::BTreeSet;

use mmt_proto::Timing;

use super::task::Rank;

/// Reports fade over about this long.
const MEMORY_SECONDS: f64 = 10.0;
/// Less than this says too little about a rank.
const MIN_SECONDS: f64 = 2.0;
/// A straggler takes this many times as long over a shard as the other ranks.
const SLOWER: f64 = 1.25;
/// It also keeps them waiting for this share of a step.
const NOTABLE_SHARE: f64 = 0.1;

/// The sums of one rank's recent reports.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recent {
    steps: f64,
    seconds: f64,
    waited_seconds: f64,
}

impl Recent {
    pub fn note(&mut self, Timing { steps, seconds, waited_seconds }: Timing) {
        if steps == 0 || !(seconds.is_finite() && seconds > 0.0 && waited_seconds >= 0.0) {
            return;
        }
        let kept = (-seconds / MEMORY_SECONDS).exp();
        self.steps = self.steps * kept + steps as f64;
        self.seconds = self.seconds * kept + seconds;
        self.waited_seconds = self.waited_seconds * kept + waited_seconds.min(seconds);
    }
}

/// One rank's mean step.
#[derive(Clone, Copy)]
pub struct Step {
    pub seconds: f64,
    /// The part in which it computes, and does not wait.
    pub busy_seconds: f64,
    pub busy_seconds_per_shard: f64,
}

/// Each rank's step, once all have reported enough.
pub fn steps(ranks: &[Rank], shards: usize) -> Option<Vec<Step>> {
    let shards_before = |rank: usize| shards * rank / ranks.len();
    let step = |(index, rank): (usize, &Rank)| {
        let Recent { steps, seconds, waited_seconds } = rank.recent;
        let busy_seconds = (seconds - waited_seconds) / steps;
        let own_shards = (shards_before(index + 1) - shards_before(index)) as f64;
        (seconds >= MIN_SECONDS).then(|| Step {
            seconds: seconds / steps,
            busy_seconds,
            busy_seconds_per_shard: busy_seconds / own_shards,
        })
    };
    ranks.iter().enumerate().map(step).collect()
}

/// Names the busiest rank, if it is slower than its peers, and has not merely more shards.
pub fn straggler(ranks: &[Rank], shards: usize) -> Option<String> {
    let mut steps: Vec<_> = steps(ranks, shards)?.into_iter().enumerate().collect();
    steps.sort_by(|(_, a), (_, b)| a.busy_seconds.total_cmp(&b.busy_seconds));
    let (rank, slowest) = steps.pop()?;
    // This is below the median, so that a slow node shows even if it has half of the ranks.
    let &(_, usual) = steps.get(steps.len().checked_sub(1)? / 4)?;
    let is_slower = slowest.busy_seconds_per_shard > SLOWER * usual.busy_seconds_per_shard;
    let is_notable = slowest.busy_seconds - usual.busy_seconds > NOTABLE_SHARE * slowest.seconds;
    (is_slower && is_notable).then(|| {
        format!(
            "rank {rank} on {} keeps the others waiting: it computes for {:.0} ms a step, and \
             they for {:.0} ms",
            ranks[rank].placement.name,
            1e3 * slowest.busy_seconds,
            1e3 * usual.busy_seconds
        )
    })
}

/// Every transport that some rank uses.
pub fn transport(ranks: &[Rank]) -> String {
    let names = ranks.iter().flat_map(|rank| rank.transport.split(", "));
    let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
    Vec::from_iter(names).join(", ")
}
