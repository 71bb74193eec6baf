//! Counts of n-grams, of words or of characters.

use std::{collections::HashMap, hash::Hash};

pub(crate) struct Ngrams<'a, T>(HashMap<&'a [T], usize>);

impl<'a, T: Eq + Hash> Ngrams<'a, T> {
    pub fn new(items: &'a [T], order: usize) -> Self {
        let mut counts = HashMap::with_capacity(items.len());
        for ngram in items.windows(order) {
            *counts.entry(ngram).or_default() += 1;
        }
        Self(counts)
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// How many are matched, each at most as often as in the reference that has it most.
    pub fn matches(&self, references: &[Self]) -> usize {
        let clipped = |(ngram, &count)| {
            let counts = references.iter().filter_map(|reference| reference.0.get(ngram));
            counts.max().map_or(0, |&most| most.min(count))
        };
        self.0.iter().map(clipped).sum()
    }
}
