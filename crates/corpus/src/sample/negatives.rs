//! The negatives of utterance discrimination.
//!
//! The speaker ids of a context hint at which party speaks next, and a negative from the other
//! party would contradict them. A head could learn that without reading the context. So a negative
//! is a turn whose own context has the same ids, wherever the corpus has one.

use mmt_dialogue::Side;
use mmt_dialogue::random::below;

use crate::corpus::StoredTurn;
use crate::{Corpus, shards::Flag};

/// How many random draws may miss before the search turns to something sure.
const DRAWS: u64 = 16;

/// The turns of one corpus and side that can take another's place.
pub(super) struct Negatives {
    side: Side,
    context_turns: usize,
    sorted: Vec<Candidate>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// Its context's speaker ids, as the bits after a leading 1.
    pattern: u32,
    tokens: u32,
    index: u32,
}

impl Negatives {
    /// First turns are no candidates: no positive is one, so a greeting would give the label away.
    pub fn new(corpus: &Corpus, side: Side, context_turns: usize, max_tokens: usize) -> Self {
        let mut sorted: Vec<_> = (corpus.turns())
            .filter(|turn| !turn.is_first() && !turn.is(Flag::Dropped))
            .filter(|turn| (1..=max_tokens).contains(&turn.tokens(side).len()))
            .map(|turn| Candidate {
                pattern: pattern(turn, side, context_turns),
                tokens: turn.tokens(side).len() as u32,
                index: turn.index as u32,
            })
            .collect();
        sorted.sort_unstable();
        Self { side, context_turns, sorted }
    }

    /// Draws the utterance that stands in for `positive`, if any can.
    ///
    /// `key` settles the negative's length, and so the sample's place in the schedule. `epoch_key`
    /// draws again among the candidates of that length.
    pub fn draw<'a>(
        &self,
        corpus: &'a Corpus,
        positive: StoredTurn,
        key: u64,
        epoch_key: u64,
    ) -> Option<&'a [u32]> {
        let turn = |candidate: &Candidate| corpus.turn(candidate.index as usize);
        let fits = |candidate: &Candidate| {
            turn(candidate).dialogue() != positive.dialogue()
                && turn(candidate).tokens(self.side) != positive.tokens(self.side)
        };
        let draw = |candidates: &[Candidate], key| {
            (0..DRAWS)
                .filter_map(|draw| candidates.get(below(candidates.len(), key, draw)).copied())
                .find(fits)
        };
        let alike = self
            .equal(|candidate| candidate.pattern, pattern(positive, self.side, self.context_turns));
        let first = draw(alike, key).or_else(|| draw(&self.sorted, key)).or_else(|| {
            let (before, after) = self.sorted.split_at(below(self.sorted.len(), key, DRAWS));
            after.iter().chain(before).copied().find(fits)
        })?;
        let as_long = self.equal(
            |candidate| (candidate.pattern, candidate.tokens),
            (first.pattern, first.tokens),
        );
        Some(turn(&draw(as_long, epoch_key).unwrap_or(first)).tokens(self.side))
    }

    /// Those with the `wanted` leading `fields`.
    fn equal<K: Ord>(&self, fields: impl Fn(&Candidate) -> K, wanted: K) -> &[Candidate] {
        let start = self.sorted.partition_point(|candidate| fields(candidate) < wanted);
        &self.sorted[start..self.sorted.partition_point(|candidate| fields(candidate) <= wanted)]
    }
}

fn pattern(turn: StoredTurn, side: Side, context_turns: usize) -> u32 {
    turn.context(side, context_turns)
        .fold(1, |bits, turn| bits << 1 | u32::from(turn.other_speaker))
}
