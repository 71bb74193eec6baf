//! The encoder's input, and how it is laid out with no padding.

use mmt_ops::MAX_ROW;
use mmt_spec::{ContextTurn, MAX_ROW_TOKENS, MAX_UTTERANCE_TOKENS, Row, SpecialTokens};

use crate::Config;

pub(crate) const SPECIAL_TOKENS: usize = 5;

const _: () = assert!(MAX_ROW_TOKENS == MAX_ROW, "the kernels take every row");

/// What a model puts round the tokens of a row, and how many turns of it the model reads.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub turns: usize,
    /// Its `eos` is the token that ends an utterance.
    special: SpecialTokens,
    prompt: &'a [u32],
    /// A `concat` model encodes each earlier turn as an utterance, and has no `turns` in a row.
    joining: Option<&'a Config>,
}

impl<'a> Frame<'a> {
    pub fn new(config: &'a Config) -> Self {
        let eos = config.source_end.unwrap_or(config.special_tokens.eos);
        let special = SpecialTokens { eos, ..config.special_tokens };
        let joining = config.reads_targets().then_some(config);
        let turns = if joining.is_some() { 0 } else { config.context_turns() };
        Self { turns, special, prompt: &config.prompt.source, joining }
    }

    /// The part of a row that is read. It leaves out the oldest turns beyond the model's own
    /// number, and past [`MAX_ROW`] tokens more of them, then the utterance's end.
    fn fit<'r>(self, row: &'r Row) -> (&'r [ContextTurn<'r>], &'r [u32]) {
        let beside_prompt = MAX_UTTERANCE_TOKENS - self.prompt.len();
        let room = self.joining.map_or(beside_prompt, Config::max_utterance_tokens);
        // A user of Marian may have typed the very tag that the prompt is.
        let untagged = row.utterance.strip_prefix(self.prompt).filter(|_| self.prompt.len() == 1);
        let utterance = untagged.unwrap_or(row.utterance);
        let utterance = &utterance[..utterance.len().min(room)];
        let newest = row.context.iter().rev().take(self.turns);
        let rooms = newest.scan(room - utterance.len(), |room, turn| {
            *room = room.checked_sub(turn.tokens.len() + 1)?;
            Some(*room)
        });
        (&row.context[row.context.len() - rooms.count()..], utterance)
    }

    /// The tokens that the decoder attends to, but for the last, given a fitted `utterance`.
    fn source(self, row: &Row, utterance: &[u32]) -> Vec<u32> {
        let tag = self.joining.map_or(&[][..], |config| config.prompt.tag(row.formality));
        [tag, self.prompt, utterance].concat()
    }

    /// The sources of the earlier turns that a `concat` model's decoder continues from.
    fn earlier_sources(self, row: &Row) -> Vec<Vec<u32>> {
        let turns = self.joining.map_or(&[][..], |config| config.joined_turns(row));
        turns.iter().map(|turn| self.source(row, turn.tokens)).collect()
    }

    /// How many tokens a row has before its utterance at most, and how many from there on.
    pub fn tokens(self, row: &Row) -> [usize; 2] {
        let (context, utterance) = self.fit(row);
        let context: usize = context.iter().map(|turn| turn.tokens.len() + 1).sum();
        let earlier: usize = self.earlier_sources(row).iter().map(|words| words.len() + 1).sum();
        [1 + context, earlier + self.source(row, utterance).len() + 1]
    }
}

/// The ids that Eq. 1 looks up, one of each for every token.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Ids {
    pub words: Vec<u32>,
    pub positions: Vec<u32>,
    pub speakers: Vec<u32>,
    pub turns: Vec<u32>,
}

/// A row's tokens are `start..end`, and its utterance with its prompt and `<eos>` is `utterance..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub start: u32,
    pub utterance: u32,
    pub end: u32,
}

/// Whether a row without context still starts with `[cls]`, for a head to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cls {
    Always,
    WithContext,
}

/// Rows, end to end. Each earlier turn of a `concat` model is a row too, before its utterance's.
#[derive(Debug)]
pub(crate) struct Packed {
    pub ids: Ids,
    pub extents: Vec<Extent>,
}

impl Packed {
    pub fn new<'a>(rows: impl Iterator<Item = &'a Row<'a>>, frame: Frame, cls: Cls) -> Self {
        let (mut ids, mut extents) = (Ids::default(), Vec::new());
        for row in rows {
            for words in frame.earlier_sources(row) {
                extents.push(ids.push_utterance(ids.len(), &words, frame.special.eos));
            }
            let (start, (context, words)) = (ids.len(), frame.fit(row));
            if cls == Cls::Always || !context.is_empty() {
                ids.push_history(context, frame.special);
            }
            extents.push(ids.push_utterance(start, &frame.source(row, words), frame.special.eos));
        }
        Self { ids, extents }
    }

    /// The histories alone, each in the place of an utterance. An empty one is `[cls]`, so that
    /// attention always has a key.
    pub fn histories<'a>(rows: impl Iterator<Item = &'a Row<'a>>, frame: Frame) -> Self {
        let (mut ids, mut extents) = (Ids::default(), Vec::new());
        for row in rows {
            let start = ids.len();
            ids.push_history(frame.fit(row).0, frame.special);
            extents.push(Extent { start, utterance: start, end: ids.len() });
        }
        Self { ids, extents }
    }
}

impl Ids {
    fn len(&self) -> u32 {
        self.words.len() as u32
    }

    fn push_history(&mut self, context: &[ContextTurn], special: SpecialTokens) {
        let start = self.len();
        // It takes the ids of the oldest turn.
        self.words.push(special.cls);
        for (index, turn) in context.iter().enumerate() {
            self.push_turn(turn.tokens, special.sep, context.len() - index, turn.other_speaker);
        }
        self.positions.extend(0..self.len() - start);
    }

    /// Ends the row that began at `start`.
    fn push_utterance(&mut self, start: u32, words: &[u32], eos: u32) -> Extent {
        let utterance = self.len();
        self.push_turn(words, eos, 0, false);
        // Positions start again on the utterance, where a sentence-level model expects them.
        self.positions.extend(0..self.len() - utterance);
        Extent { start, utterance, end: self.len() }
    }

    fn push_turn(&mut self, tokens: &[u32], last: u32, turns_back: usize, other_speaker: bool) {
        self.words.extend_from_slice(tokens);
        self.words.push(last);
        self.turns.resize(self.words.len(), turns_back as u32);
        self.speakers.resize(self.words.len(), other_speaker.into());
    }
}

impl Extent {
    pub fn context_tokens(self) -> usize {
        (self.utterance - self.start) as usize
    }

    pub fn utterance_tokens(self) -> usize {
        (self.end - self.utterance) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(tokens: &[u32], other_speaker: bool) -> ContextTurn<'_> {
        ContextTurn::new(tokens, other_speaker)
    }

    #[test]
    fn rows_lie_end_to_end_with_their_special_tokens() {
        let context = vec![turn(&[9], false), turn(&[10, 11], true), turn(&[12], false)];
        let rows = [Row::new(context, &[13, 14]), Row::new(vec![], &[15])];
        let special @ SpecialTokens { cls, sep, eos, .. } = SpecialTokens::default();
        let frame = Frame { turns: 2, special, prompt: &[], joining: None };
        let Packed { ids, extents } = Packed::new(rows.iter(), frame, Cls::WithContext);
        assert_eq!(ids.words, [cls, 10, 11, sep, 12, sep, 13, 14, eos, 15, eos]);
        assert_eq!(ids.positions, [0, 1, 2, 3, 4, 5, 0, 1, 2, 0, 1]);
        assert_eq!(ids.speakers, [1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(ids.turns, [2, 2, 2, 2, 1, 1, 0, 0, 0, 0, 0]);
        let extent = |start, utterance, end| Extent { start, utterance, end };
        assert_eq!(extents, [extent(0, 6, 9), extent(9, 9, 11)]);

        let Packed { ids, extents } = Packed::histories(rows.iter(), frame);
        assert_eq!(ids.words, [cls, 10, 11, sep, 12, sep, cls]);
        assert_eq!(ids.positions, [0, 1, 2, 3, 4, 5, 0]);
        assert_eq!(extents, [extent(0, 0, 6), extent(6, 6, 7)]);
    }

    #[test]
    fn a_long_row_loses_its_oldest_turns_and_then_its_end() {
        let long = [7; 2 * MAX_ROW];
        let lengths = |prompt, utterance_tokens: usize| {
            let context = vec![turn(&[5], false), turn(&long[..499], true), turn(&[6], false)];
            let row = Row::new(context, &long[..utterance_tokens]);
            let frame =
                Frame { turns: 3, special: SpecialTokens::default(), prompt, joining: None };
            let extent = Packed::new([&row].into_iter(), frame, Cls::Always).extents[0];
            assert_eq!(frame.tokens(&row), [extent.context_tokens(), extent.utterance_tokens()]);
            (extent.context_tokens(), extent.utterance_tokens())
        };
        assert_eq!(lengths(&[], 518), (505, 519));
        assert_eq!(lengths(&[], 519), (503, 520));
        assert_eq!(lengths(&[], 521), (3, 522));
        assert_eq!(lengths(&[], long.len()), (1, MAX_ROW - 1));
        assert_eq!(lengths(&[8, 9], 517), (503, 520));
        assert_eq!(lengths(&[8, 9], long.len()), (1, MAX_ROW - 1));
    }
}
