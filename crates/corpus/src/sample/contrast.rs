//! The positive and the negative that one turn gives, in utterance discrimination (UD) or speaker
//! discrimination (SD).

use mmt_dialogue::Side;
use mmt_dialogue::random::{below, mix};
use mmt_spec::{ContextTurn, Row};

use super::{Discrimination, negatives::Negatives};
use crate::corpus::StoredTurn;
use crate::{Corpus, shards::Flag};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Utterance,
    Speaker,
}

/// Why a turn gives no samples.
pub(super) enum NoSample {
    /// It is dropped, or lacks the text, the history or a negative.
    Missing,
    TooLong,
}

/// Makes the samples of one corpus and side.
pub(super) struct PairBuilder {
    side: Side,
    context_turns: usize,
    max_row_tokens: usize,
    key: u64,
    /// Only utterance discrimination has them.
    negatives: Option<Negatives>,
}

impl PairBuilder {
    pub fn new(
        corpus: &Corpus,
        task: Task,
        side: Side,
        context_turns: usize,
        max_row_tokens: usize,
        key: u64,
    ) -> Self {
        // Beside the utterance, the least row has `[cls]`, a token of context, `<sep>` and `<eos>`.
        let max_tokens = max_row_tokens.saturating_sub(4);
        let negatives = (task == Task::Utterance)
            .then(|| Negatives::new(corpus, side, context_turns, max_tokens));
        Self { side, context_turns, max_row_tokens, key: mix(key, side.index() as u64), negatives }
    }

    /// The positive and the negative. Their lengths are the same for every `epoch_key`.
    pub fn samples<'a>(
        &self,
        corpus: &'a Corpus,
        turn: StoredTurn<'a>,
        epoch_key: u64,
    ) -> Result<[Discrimination<'a>; 2], NoSample> {
        if !turn.has(self.side) || turn.is_first() || turn.is(Flag::Dropped) {
            return Err(NoSample::Missing);
        }
        let [key, epoch_key] = [self.key, epoch_key].map(|key| mix(key, turn.index as u64));
        let utterance = turn.tokens(self.side);
        let mut rows = match &self.negatives {
            Some(negatives) => {
                let context: Vec<_> = turn.context(self.side, self.context_turns).collect();
                let negative =
                    negatives.draw(corpus, turn, key, epoch_key).ok_or(NoSample::Missing)?;
                [Row::new(context.clone(), utterance), Row::new(context, negative)]
            }
            None => {
                let speakers = [turn.speaker(), self.other_speaker(turn, key)];
                speakers.map(|speaker| Row::new(self.said_by(speaker, turn), utterance))
            }
        };

        // Both rows keep the same number of whole turns, so that it says nothing of the label.
        let mut turns = rows[0].context.len().min(rows[1].context.len());
        if turns == 0 {
            return Err(NoSample::Missing);
        }
        loop {
            rows.iter_mut().for_each(|row| row.context.truncate(turns));
            if rows.iter().all(|row| row.tokens() <= self.max_row_tokens) {
                break;
            }
            turns -= 1;
            if turns == 0 {
                return Err(NoSample::TooLong);
            }
        }
        let [positive, negative] = rows;
        Ok([(positive, true), (negative, false)].map(|(mut row, positive)| {
            row.context.reverse();
            Discrimination { row, positive, side: self.side }
        }))
    }

    /// One of the others who have spoken before `turn`.
    fn other_speaker(&self, turn: StoredTurn, key: u64) -> Option<u16> {
        let mut others = Vec::new();
        let earlier = turn.history().filter(|earlier| earlier.has(self.side));
        for speaker in earlier.filter_map(StoredTurn::speaker) {
            if Some(speaker) != turn.speaker() && !others.contains(&speaker) {
                others.push(speaker);
            }
        }
        others.get(below(others.len(), key, 0)).copied()
    }

    /// A known speaker's last turns before `turn`, newest first. Speaker ids would give the label
    /// away, so all are 0.
    fn said_by<'a>(&self, speaker: Option<u16>, turn: StoredTurn<'a>) -> Vec<ContextTurn<'a>> {
        (turn.history())
            .filter(|earlier| {
                speaker.is_some() && earlier.speaker() == speaker && earlier.has(self.side)
            })
            .take(self.context_turns)
            .map(|earlier| ContextTurn::new(earlier.tokens(self.side), false))
            .collect()
    }
}
