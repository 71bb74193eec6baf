//! Which examples each step and shard gets.
//!
//! Examples are shuffled and packed into bins once. What that fixes is each bin's *slots*, and a
//! slot holds any example of one size. Every epoch deals the examples of each size over that
//! size's slots anew, and shuffles the bins. So batches differ from epoch to epoch, while the
//! number of bins and their totals do not, and any step is found by arithmetic.

use std::collections::BTreeMap;

use super::random::{below, mix, permute};

/// An example's tokens on the source and on the target side. Each sum must keep to the budget.
pub(super) type Size = [u16; 2];

/// Examples by size, in the order in which they were added.
#[derive(Default)]
pub(super) struct Examples(BTreeMap<Size, Vec<u32>>);

impl Examples {
    pub fn add(&mut self, example: u32, tokens: [usize; 2]) {
        let size = tokens.map(|count| u16::try_from(count).expect("rows are short"));
        self.0.entry(size).or_default().push(example);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Copy)]
struct Slot {
    /// Its size's place in [`Schedule::classes`].
    class: u32,
    /// Its place among the slots of that size.
    rank: u32,
}

#[derive(Clone, Default)]
struct Bin {
    /// Its range of [`Schedule::slots`].
    slots: std::ops::Range<usize>,
    tokens: [usize; 2],
}

pub(super) struct Schedule {
    key: u64,
    shards: usize,
    /// The examples of each size.
    classes: Vec<Vec<u32>>,
    slots: Vec<Slot>,
    /// Made up to whole steps with fewer than `shards` empty ones, so no step is empty.
    bins: Vec<Bin>,
}

impl Schedule {
    /// There must be an example, and each must fit in `budget` by itself.
    pub fn new(examples: Examples, budget: usize, shards: usize, key: u64) -> Self {
        let (sizes, classes): (Vec<Size>, Vec<Vec<u32>>) = examples.0.into_iter().unzip();
        let mut slots: Vec<Slot> = (0..)
            .zip(&classes)
            .flat_map(|(class, members)| {
                (0..members.len() as u32).map(move |rank| Slot { class, rank })
            })
            .collect();
        for last in 1..slots.len() {
            slots.swap(last, below(last + 1, key, last as u64));
        }
        let mut bins = pack(&slots, |slot| sizes[slot.class as usize].map(usize::from), budget);
        bins.resize(bins.len().next_multiple_of(shards), Bin::default());
        Self { key: mix(key, 0), shards, classes, slots, bins }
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

    pub fn shard(&self, step: u64, shard: usize) -> impl ExactSizeIterator<Item = u32> {
        let key = self.epoch_key(step);
        self.slots[self.bin(step, shard).slots.clone()].iter().map(move |slot| {
            let members = &self.classes[slot.class as usize];
            members[permute(slot.rank as usize, members.len(), mix(key, u64::from(slot.class) + 1))]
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
fn pack(slots: &[Slot], size: impl Fn(&Slot) -> [usize; 2], budget: usize) -> Vec<Bin> {
    let plus = |tokens: [usize; 2], more: [usize; 2]| [tokens[0] + more[0], tokens[1] + more[1]];
    let longer = |tokens: [usize; 2]| tokens[0].max(tokens[1]);

    let mut bins: Vec<Bin> = Vec::new();
    for (index, tokens) in slots.iter().map(&size).enumerate() {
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
            let moved = size(&slots[full.slots.end - 1]);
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
