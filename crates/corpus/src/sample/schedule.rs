//! Which examples each step and shard gets.
//!
//! Examples of one size form a class, and a *slot* holds any example of its class. The slots are
//! packed into bins once, from the classes' sizes and counts alone. Every epoch deals the examples
//! of each class over that class's slots anew, and shuffles the bins. So batches differ from epoch
//! to epoch, while the number of bins and their totals do not, and any step is found by arithmetic.

use mmt_dialogue::random::{mix, permute};

use super::slots::{Slot, Slots};

/// An example's tokens on the source and on the target side. Each sum must keep to the budget.
pub(super) type Size = [usize; 2];

#[derive(Clone, Default)]
struct Bin {
    /// Its range of [`Schedule::slots`].
    slots: std::ops::Range<usize>,
    tokens: Size,
}

pub(super) struct Schedule {
    key: u64,
    shards: usize,
    slots: Slots,
    /// Made up to whole steps with fewer than `shards` empty ones, so no step is empty.
    bins: Vec<Bin>,
}

impl Schedule {
    /// `classes` has each one's size and number of examples. There must be an example, and each
    /// must fit in `budget` by itself.
    pub fn new(classes: &[(Size, usize)], budget: usize, shards: usize, key: u64) -> Self {
        let slots = Slots::new(classes.iter().map(|&(_, count)| count), mix(key, 1));
        let mut bins = pack(slots.len(), |index| classes[slots.get(index).class].0, budget);
        bins.resize(bins.len().next_multiple_of(shards), Bin::default());
        Self { key: mix(key, 0), shards, slots, bins }
    }

    pub fn examples(&self) -> usize {
        self.slots.len()
    }

    pub fn steps_per_epoch(&self) -> u64 {
        (self.bins.len() / self.shards) as u64
    }

    /// A key that is new in every epoch.
    pub fn epoch_key(&self, step: u64) -> u64 {
        let done = step.checked_sub(1).expect("steps count from 1");
        mix(self.key, done / self.steps_per_epoch())
    }

    /// Each example's class, and its place in that class.
    pub fn shard(&self, step: u64, shard: usize) -> impl Iterator<Item = (usize, usize)> {
        let key = self.epoch_key(step);
        self.bin(step, shard).slots.clone().map(move |index| {
            let Slot { class, rank } = self.slots.get(index);
            (class, permute(rank, self.slots.count(class), mix(key, class as u64 + 1)))
        })
    }

    /// The examples and the target-side tokens of all the step's shards.
    pub fn totals(&self, step: u64) -> (u64, u64) {
        (0..self.shards).map(|shard| self.bin(step, shard)).fold(
            (0, 0),
            |(examples, tokens), bin| {
                (examples + bin.slots.len() as u64, tokens + bin.tokens[1] as u64)
            },
        )
    }

    fn bin(&self, step: u64, shard: usize) -> &Bin {
        assert!(shard < self.shards, "shard {shard} of {}", self.shards);
        let key = mix(self.epoch_key(step), 0);
        let place = ((step - 1) % self.steps_per_epoch()) as usize * self.shards + shard;
        &self.bins[permute(place, self.bins.len(), key)]
    }
}

/// Cuts the slots into runs that keep to the budget.
fn pack(slots: usize, size: impl Fn(usize) -> Size, budget: usize) -> Vec<Bin> {
    let plus = |tokens: Size, more: Size| [tokens[0] + more[0], tokens[1] + more[1]];
    let longer = |tokens: Size| tokens[0].max(tokens[1]);

    let mut bins: Vec<Bin> = Vec::new();
    for (index, tokens) in (0..slots).map(&size).enumerate() {
        match bins.last_mut() {
            Some(bin) if longer(plus(bin.tokens, tokens)) <= budget => {
                bin.slots.end += 1;
                bin.tokens = plus(bin.tokens, tokens);
            }
            _ => bins.push(Bin { slots: index..index + 1, tokens }),
        }
    }

    // A scrap at the end would make a noisy update, so the last two bins share what they have.
    if let [.., full, rest] = &mut bins[..] {
        loop {
            let moved = size(full.slots.end - 1);
            let kept = [full.tokens[0] - moved[0], full.tokens[1] - moved[1]];
            if longer(plus(rest.tokens, moved)) > longer(kept) {
                break;
            }
            (full.tokens, rest.tokens) = (kept, plus(rest.tokens, moved));
            full.slots.end -= 1;
            rest.slots.start -= 1;
        }
    }
    bins
}
