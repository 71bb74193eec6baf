//! Matching n-grams, of words or of characters.

/// A text's n-grams of every order up to `ORDERS`.
///
/// Each position's next `ORDERS` items are packed into one key, the first in the highest bits and
/// zero past the end. Once the keys are sorted, equal n-grams of any order are neighbours.
pub(crate) struct Ngrams<const ORDERS: usize>(Vec<u128>);

impl<const ORDERS: usize> Ngrams<ORDERS> {
    /// This is 32 for BLEU's words, and 21 for chrF, which just holds a character.
    const ITEM_BITS: usize = 128 / ORDERS;

    pub fn new(items: impl DoubleEndedIterator<Item = u32>) -> Self {
        let keys = items.rev().scan(0, |key, item| {
            *key = (*key >> Self::ITEM_BITS) | (u128::from(item + 1) << (128 - Self::ITEM_BITS));
            Some(*key)
        });
        let mut keys: Vec<_> = keys.collect();
        keys.sort_unstable();
        Self(keys)
    }

    pub fn total(&self, order: usize) -> usize {
        self.0.len().saturating_sub(order - 1)
    }

    /// How many are matched, each at most as often as in the reference that has it most.
    pub fn matches(&self, order: usize, references: &[Self]) -> usize {
        let mask = u128::MAX << (128 - order * Self::ITEM_BITS);
        let last_item = mask & !(mask << Self::ITEM_BITS);
        let mut unread: Vec<_> = references.iter().map(|reference| &reference.0[..]).collect();
        let runs = self.0.chunk_by(|one, next| (one ^ next) & mask == 0);
        let clipped = runs.filter(|run| run[0] & last_item != 0).map(|run| {
            let ngram = run[0] & mask;
            let counts = unread.iter_mut().map(|keys| {
                *keys = &keys[keys.iter().take_while(|&&key| key < ngram).count()..];
                keys.iter().take(run.len()).take_while(|&key| key & mask == ngram).count()
            });
            counts.max().unwrap_or(0)
        });
        clipped.sum()
    }
}
