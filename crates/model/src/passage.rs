//! Target-side context: how a `concat` model's decoder continues from the earlier turns.
//!
//! ```text
//! encoder   tag prompt x1 <eos>  |  tag prompt x2 <eos>  |  tag prompt x3 <eos>
//! decoder   <bos> prompt y1         <bos> prompt y2         <bos> prompt, and it writes y3 <eos>
//! ```
//!
//! The decoder reads one sequence, so a turn sees all that was said before it in the target
//! language. But each source is encoded alone, and a turn attends only to its own. With the sources
//! joined too, a model that reads its own imperfect translations loses its place, and translates
//! the wrong turn.

use mmt_spec::{ContextTurn, MAX_PASSAGE_TOKENS, Row};

use crate::Config;

/// What the decoder reads of one row, and what it learns from that.
#[derive(Default)]
pub(crate) struct TargetRow {
    pub words: Vec<u32>,
    /// The token that is to follow each word, unless that is given and not learnt.
    pub labels: Vec<Option<u32>>,
    /// How many of the words belong to each earlier turn. The rest are the utterance's.
    earlier: Vec<usize>,
}

impl Config {
    /// What any model's decoder is given before it writes. It ends without a label for its last word.
    pub(crate) fn target_prefix(&self, row: &Row) -> TargetRow {
        let (start, mut prefix) = (self.decoder_start(), TargetRow::default());
        for turn in self.joined_turns(row) {
            prefix.give(&start);
            if turn.is_learnt {
                prefix.learn(turn.target, self.special_tokens.eos);
            } else {
                prefix.words.extend_from_slice(turn.target);
                prefix.labels.resize(prefix.words.len(), None);
            }
            prefix.earlier.push(start.len() + turn.target.len());
        }
        prefix.give(&start);
        prefix
    }

    /// The earlier turns that the decoder continues from.
    pub(crate) fn joined_turns<'r>(&self, row: &'r Row) -> &'r [ContextTurn<'r>] {
        let turns = if self.reads_targets() { self.context_turns() } else { 0 };
        // Each turn repeats the prompt, and even a long one must leave room to write.
        row.passage(turns.min(MAX_PASSAGE_TOKENS / (1 + self.prompt.target.len())))
    }
}

impl TargetRow {
    /// Adds the words that start a turn. What follows the last of them is left open.
    fn give(&mut self, start: &[u32]) {
        self.words.extend_from_slice(start);
        self.labels.resize(self.words.len() - 1, None);
    }

    /// Adds a turn whose tokens, and then its `eos`, are to be predicted.
    pub fn learn(&mut self, target: &[u32], eos: u32) {
        self.words.extend_from_slice(target);
        self.labels.extend(target.iter().copied().chain([eos]).map(Some));
    }

    /// How many of the words attend to each turn's source, with the utterance last.
    pub fn turns(&self) -> Vec<usize> {
        let own = self.words.len() - self.earlier.iter().sum::<usize>();
        [&self.earlier[..], &[own]].concat()
    }
}
