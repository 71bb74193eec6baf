//! Which turns training leaves out.

use ahash::AHashSet;
use mmt_dialogue::Dialogue;
use mmt_spec::{Clean, Dropped};

use crate::{encode::Encoded, leaks::HeldOut};

/// What one source asks for.
pub(crate) struct Rules {
    pub clean: Clean,
    pub excluded: HeldOut,
}

/// Judges the dialogues of one corpus, in order, and counts what it drops.
#[derive(Default)]
pub(crate) struct Cleaner {
    /// Hashes and not texts, so that 45 million pairs take 600 MB.
    seen: AHashSet<u64>,
    pub dropped: Dropped,
}

impl Cleaner {
    /// Whether the dialogue is left out altogether, and so serves as no context either.
    pub fn removes(&mut self, rules: &Rules, dialogue: &Dialogue, turns: &[Encoded]) -> bool {
        let count = if dialogue.is_pair() && turns[0].tokens.iter().any(Vec::is_empty) {
            &mut self.dropped.empty_side
        } else if rules.excluded.is_leaked_by(turns) {
            &mut self.dropped.excluded
        } else {
            return false;
        };
        *count += turns.len() as u64;
        true
    }

    /// Whether a turn of the dialogue is no sample.
    pub fn drops(&mut self, rules: &Rules, dialogue: &Dialogue, turn: &Encoded) -> bool {
        let Clean { deduplicate, max_words, .. } = rules.clean;
        let deduplicates = deduplicate.unwrap_or(dialogue.is_pair());
        let count = if max_words != 0 && turn.words > max_words {
            &mut self.dropped.too_long
        } else if deduplicates && !self.seen.insert(turn.identity) {
            &mut self.dropped.duplicate
        } else {
            return false;
        };
        *count += 1;
        true
    }

    /// Frees the hashes.
    pub fn into_counts(self) -> Dropped {
        self.dropped
    }
}
