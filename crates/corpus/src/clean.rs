//! Which turns training leaves out.

use ahash::AHashSet;
use mmt_spec::{Clean, Dropped};

use crate::normalize::{Punctuation, is_unspaced, normalize};
use crate::{Dialogue, encode::Encoded, leaks::HeldOut};

/// Chinese has no spaces, and its words have about this many characters.
const CHARACTERS_A_WORD: usize = 2;

/// The words of a text, as `max_words` counts them.
pub fn count_words(text: &str) -> usize {
    count_normalized_words(&normalize(text, Punctuation::Kept))
}

/// What stands between spaces. Chinese counts by its characters, without its punctuation.
pub(crate) fn count_normalized_words(text: &str) -> usize {
    let characters =
        if text.is_ascii() { 0 } else { text.chars().filter(|&c| is_unspaced(c)).count() };
    if characters == 0 {
        return text.bytes().filter(|&byte| byte == b' ').count() + usize::from(!text.is_empty());
    }
    let between = text.split(|c| c == ' ' || is_unspaced(c));
    let words = between.filter(|word| word.contains(char::is_alphanumeric)).count();
    words + characters.div_ceil(CHARACTERS_A_WORD)
}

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

#[cfg(test)]
mod tests {
    use super::count_words;

    #[test]
    fn two_chinese_characters_count_as_a_word() {
        for (text, words) in [
            ("", 0),
            ("Schön, danke!", 2),
            ("好，吗？", 1),
            ("我用 iPhone12和WiFi。", 4),
            (" ok \t👍🏽", 2),
        ] {
            assert_eq!(count_words(text), words, "{text}");
        }
    }
}
