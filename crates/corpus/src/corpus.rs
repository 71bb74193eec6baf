//! A prepared corpus, and the turns in it.

use std::{path::Path, sync::Arc};

use mmt_spec::Languages;

use crate::row::{MAX_TARGET_TOKENS, MAX_UTTERANCE_TOKENS};
use crate::shards::{Header, Record, Shards};
use crate::{ContextTurn, Dialogue, Error, Result, Row, Side, SpokenTurn, Tokenizer, read};

/// Dialogues as token ids and text. Clones share them.
#[derive(Clone)]
pub struct Corpus(Arc<Shards>);

impl Corpus {
    /// Maps the output of [`crate::tasks::corpus`], without loading it.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Shards::open(folder)?)))
    }

    /// The same corpus as the task would make of these dialogues, held in memory.
    pub fn from_dialogues(
        name: &str,
        dialogues: &[Dialogue],
        tokenizer: &Tokenizer,
        languages: &Languages,
    ) -> Result<Self> {
        for dialogue in dialogues {
            read::check_dialogue(dialogue, Some(languages)).map_err(|cause| {
                Error::invalid(format_args!("{name}: dialogue {:?}: {cause}", dialogue.id))
            })?;
        }
        Ok(Self(Arc::new(Shards::in_memory(Header::new(name, languages), dialogues, tokenizer)?)))
    }

    pub fn name(&self) -> &str {
        &self.0.header.name
    }

    /// The turns spoken in the source language, in order, each with up to `context_turns` before it.
    pub fn spoken(&self, context_turns: usize) -> Vec<SpokenTurn<'_>> {
        self.turns()
            .filter(|turn| turn.is_spoken())
            .map(|turn| turn.spoken(context_turns))
            .collect()
    }

    /// As [`Corpus::spoken`], but there must be some, and each must have a reference.
    pub fn scored(&self, context_turns: usize) -> Result<Vec<SpokenTurn<'_>>> {
        let turns = self.spoken(context_turns);
        let lacking = turns.iter().filter(|turn| turn.reference.is_none()).count();
        let [source, target] = &self.0.header.languages;
        let cause = match (turns.len(), lacking) {
            (0, _) => format!("no turn is spoken in {source}"),
            (_, 0) => return Ok(turns),
            (all, _) => format!("{lacking} of its {all} {source} turns have no {target} reference"),
        };
        Err(Error::invalid(format_args!("corpus {} cannot be scored: {cause}", self.name())))
    }

    pub(crate) fn language(&self, side: Side) -> &str {
        &self.0.header.languages[side.index()]
    }

    pub(crate) fn turn(&self, index: usize) -> StoredTurn<'_> {
        StoredTurn { corpus: self, record: &self.0.turns[index], index }
    }

    pub(crate) fn turns(&self) -> impl ExactSizeIterator<Item = StoredTurn<'_>> {
        self.0.turns.iter().enumerate().map(|(index, record)| StoredTurn {
            corpus: self,
            record,
            index,
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct StoredTurn<'a> {
    corpus: &'a Corpus,
    record: &'a Record,
    pub index: usize,
}

impl<'a> StoredTurn<'a> {
    /// Empty if the turn has no text in that language.
    pub fn tokens(self, side: Side) -> &'a [u32] {
        &self.corpus.0.tokens[self.record.tokens.range(side)]
    }

    pub fn has(self, side: Side) -> bool {
        !self.record.tokens.range(side).is_empty()
    }

    fn text(self, side: Side) -> &'a str {
        let bytes = &self.corpus.0.text[self.record.text.range(side)];
        str::from_utf8(bytes).expect("the text was stored from strings")
    }

    pub fn is_spoken(self) -> bool {
        self.record.spoken != 0
    }

    pub fn is_first(self) -> bool {
        self.record.position == 0
    }

    /// Tells speakers apart within a dialogue.
    pub fn speaker(self) -> Option<u16> {
        Some(self.record.speaker).filter(|&speaker| speaker != 0)
    }

    /// The index of its dialogue's first turn.
    pub fn dialogue(self) -> usize {
        self.index - self.record.position as usize
    }

    /// The earlier turns of its dialogue, newest first.
    pub fn history(self) -> impl Iterator<Item = Self> + Clone {
        (self.dialogue()..self.index).rev().map(move |index| self.corpus.turn(index))
    }

    /// Those of the last `turns` turns that have text on `side`, newest first.
    pub fn context(self, side: Side, turns: usize) -> impl Iterator<Item = ContextTurn<'a>> {
        self.history().take(turns).filter(move |turn| turn.has(side)).map(move |turn| ContextTurn {
            tokens: turn.tokens(side),
            other_speaker: turn.speaker() != self.speaker(),
        })
    }

    /// The row from which it is translated.
    pub fn source_row(self, context_turns: usize) -> Row<'a> {
        let utterance = cut(self.tokens(Side::Source), MAX_UTTERANCE_TOKENS);
        Row::fit(utterance, self.context(Side::Source, context_turns))
    }

    fn spoken(self, context_turns: usize) -> SpokenTurn<'a> {
        let row = self.source_row(context_turns);
        let mut window = self.history().take(context_turns);
        let texts = window.clone().map(|turn| turn.text(Side::Source));
        let mut context: Vec<_> =
            texts.filter(|text| !text.is_empty()).take(row.context.len()).collect();
        context.reverse();
        SpokenTurn {
            target: cut(self.tokens(Side::Target), MAX_TARGET_TOKENS),
            source: self.text(Side::Source),
            reference: self.has(Side::Target).then(|| self.text(Side::Target)),
            context,
            truncated: row.utterance.len() < self.tokens(Side::Source).len(),
            missing_context: window.any(|turn| !turn.has(Side::Source) && turn.has(Side::Target)),
            row,
        }
    }
}

fn cut(tokens: &[u32], most: usize) -> &[u32] {
    &tokens[..tokens.len().min(most)]
}
