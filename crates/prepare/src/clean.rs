//! Decides which dialogues and turns training leaves out.

use ahash::AHashSet;
use mmt_corpus::encode::Encoded;
use mmt_dialogue::Dialogue;
use mmt_spec::{Clean, Dropped};

use crate::flaws::Flaw;
use crate::leaks::{HeldOut, Leak};

/// How one source is cleaned.
pub(crate) struct Rules<'a> {
    pub clean: Clean,
    /// The corpora that the source names under `exclude`.
    pub excluded: HeldOut,
    /// The job's validation and test data.
    pub held_out: &'a HeldOut,
}

/// Judges the dialogues of one corpus, in order, and counts what it drops.
#[derive(Default)]
pub(crate) struct Cleaner {
    /// It holds hashes and not texts, so that 45 million pairs take 600 MB.
    seen: AHashSet<u64>,
    pub dropped: Dropped,
}

impl Cleaner {
    /// Says for each turn whether training skips it. Such a turn still serves as context. There
    /// is no answer for a dialogue that is removed altogether. `flaws` may be empty.
    pub fn judge(
        &mut self,
        rules: &Rules,
        dialogue: &Dialogue,
        turns: &[Encoded],
        flaws: &[Option<Flaw>],
    ) -> Option<Vec<bool>> {
        if dialogue.is_pair() && turns[0].tokens.iter().any(Vec::is_empty) {
            self.dropped.empty_side += 1;
            return None;
        }
        let leaked = match rules.held_out.leak(turns) {
            Leak::Turns(leaked) if !rules.excluded.has_most_of(turns) => leaked,
            _ => {
                self.dropped.excluded += turns.len() as u64;
                return None;
            }
        };
        let max_words = rules.clean.word_limit(dialogue.is_pair());
        let deduplicates = rules.clean.deduplicate.unwrap_or(dialogue.is_pair());
        let is_dropped = |(place, turn): (usize, &Encoded)| {
            let count = if leaked.contains(&place) {
                &mut self.dropped.excluded
            } else if max_words.is_some_and(|most| turn.words > most) {
                &mut self.dropped.too_long
            } else if let Some(Some(flaw)) = flaws.get(place) {
                match flaw {
                    Flaw::Copy => &mut self.dropped.copy,
                    Flaw::LengthRatio => &mut self.dropped.length_ratio,
                    Flaw::WrongLanguage => &mut self.dropped.wrong_language,
                }
            } else if deduplicates && !self.seen.insert(turn.identity) {
                &mut self.dropped.duplicate
            } else {
                return false;
            };
            *count += 1;
            true
        };
        Some(turns.iter().enumerate().map(is_dropped).collect())
    }

    /// Frees the hashes.
    pub fn into_counts(self) -> Dropped {
        self.dropped
    }
}
