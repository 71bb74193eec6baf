//! The negatives of utterance discrimination.

use super::random::below;
use crate::corpus::StoredTurn;
use crate::{Corpus, Side};

/// How many random draws may miss before the search turns to something sure.
const DRAWS: u64 = 16;

/// The turns of one corpus and side that can take another's place, shortest first.
pub(super) struct Decoys {
    side: Side,
    /// Each one's length in tokens, and its index.
    turns: Vec<(u32, u32)>,
}

impl Decoys {
    /// First turns are no decoys: no positive is one, so a greeting would give the label away.
    pub fn new(corpus: &Corpus, side: Side, max_tokens: usize) -> Self {
        let mut turns: Vec<_> = (corpus.turns().filter(|turn| !turn.is_first()))
            .filter(|turn| (1..=max_tokens).contains(&turn.tokens(side).len()))
            .map(|turn| (turn.tokens(side).len() as u32, turn.index as u32))
            .collect();
        turns.sort_unstable();
        Self { side, turns }
    }

    /// Draws the utterance that stands in for `positive`, if any can.
    ///
    /// `key` draws from all decoys, which settles the negative's length, and so the sample's place
    /// in the schedule. `epoch_key` draws again among the decoys of that length.
    pub fn draw<'a>(
        &self,
        corpus: &'a Corpus,
        positive: StoredTurn,
        key: u64,
        epoch_key: u64,
    ) -> Option<&'a [u32]> {
        let admit = |&(_, index): &(u32, u32)| {
            let decoy = corpus.turn(index as usize);
            let tokens = decoy.tokens(self.side);
            (decoy.dialogue() != positive.dialogue() && tokens != positive.tokens(self.side))
                .then_some(tokens)
        };
        let draw = |turns: &[(u32, u32)], key| {
            (0..DRAWS).find_map(|draw| admit(turns.get(below(turns.len(), key, draw))?))
        };
        let first = draw(&self.turns, key).or_else(|| {
            let (before, after) = self.turns.split_at(below(self.turns.len(), key, DRAWS));
            after.iter().chain(before).find_map(admit)
        })?;
        let start = self.turns.partition_point(|&(length, _)| (length as usize) < first.len());
        let end = self.turns.partition_point(|&(length, _)| length as usize <= first.len());
        draw(&self.turns[start..end], epoch_key).or(Some(first))
    }
}
