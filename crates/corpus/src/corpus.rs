//! Reads a prepared corpus.

mod turn;

use std::{path::Path, sync::Arc};

use mmt_dialogue::{Dialogue, Error, Kind, Result, Side};
use mmt_spec::Languages;
use mmt_tokenizer::Tokenizer;

pub use self::turn::StoredTurn;
use crate::encode::{Encoder, Keys, by_dialogue};
use crate::shards::{Builder, Class, Flag, Shards};
use crate::spoken::{SpokenTurn, Window};

/// Dialogues as token ids and text. Clones share them.
#[derive(Clone)]
pub struct Corpus(Arc<Shards>);

impl Corpus {
    /// Maps the folder that a [`crate::Writer`] filled, without loading it.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Shards::open(folder)?)))
    }

    /// Prepares dialogues in memory, as held-out data: no turn is dropped. They may spell their
    /// languages in any way.
    pub fn from_dialogues(
        name: &str,
        dialogues: &[Dialogue],
        tokenizer: &Tokenizer,
        languages: &Languages,
    ) -> Result<Self> {
        let mut dialogues = dialogues.to_vec();
        for dialogue in &mut dialogues {
            dialogue.match_languages(languages).map_err(|cause| {
                Error::invalid(format_args!("{name}: dialogue {:?}: {cause}", dialogue.id))
            })?;
        }
        let encoded = Encoder::new(tokenizer, languages).encode(&dialogues, true)?;
        let mut builder = Builder::new(name, languages, tokenizer);
        builder.keep_names();
        for (dialogue, turns) in by_dialogue(&dialogues, &encoded) {
            builder.push(dialogue, turns, false, &[])?;
        }
        Ok(Self(Arc::new(builder.finish())))
    }

    pub fn name(&self) -> &str {
        &self.0.header.name
    }

    /// The [`Tokenizer::digest`] of the tokenizer that encoded it.
    pub fn vocabulary(&self) -> &str {
        &self.0.header.vocabulary
    }

    /// Gives the dialogues with their text as it was typed. Held-out data has its own ids and
    /// speakers. In training data, and in what mmt 0.1 stored, they are numbered from 1.
    pub fn dialogues(&self) -> impl Iterator<Item = Dialogue> {
        let mut turns = self.turns().peekable();
        (0..).map_while(move |place| {
            let first = turns.next()?;
            let names = self.0.names.dialogues.get(place);
            let speakers = names.map_or(&[][..], |names| &names.speakers);
            let kind = if first.is(Flag::Pair) { Kind::Pair } else { Kind::Chat };
            let mut dialogue = vec![first.to_turn(speakers)];
            while let Some(turn) = turns.next_if(|turn| !turn.is_first()) {
                dialogue.push(turn.to_turn(speakers));
            }
            let id = names.map_or_else(|| (place + 1).to_string(), |names| names.id.clone());
            Some(Dialogue { id, kind, turns: dialogue })
        })
    }

    /// The turns spoken in the source language, in order, each with its context.
    pub fn spoken(&self, window: impl Into<Window>) -> Vec<SpokenTurn<'_>> {
        let window = window.into();
        self.turns().filter(|turn| turn.is(Flag::Spoken)).map(|turn| turn.spoken(window)).collect()
    }

    /// The turn at `index` among all turns, with its context.
    pub fn spoken_turn(&self, index: usize, window: impl Into<Window>) -> SpokenTurn<'_> {
        self.turn(index).spoken(window.into())
    }

    /// As [`Corpus::spoken`], but there must be some, and each must have a reference.
    pub fn scored(&self, window: impl Into<Window>) -> Result<Vec<SpokenTurn<'_>>> {
        let turns = self.spoken(window);
        let lacking = turns.iter().filter(|turn| turn.reference.is_none()).count();
        let [source, target] = &self.0.header.languages;
        let cause = match (turns.len(), lacking) {
            (0, _) => format!("no turn is spoken in {source}"),
            (_, 0) => return Ok(turns),
            (all, _) => format!("{lacking} of its {all} {source} turns have no {target} reference"),
        };
        Err(Error::invalid(format_args!("corpus {} cannot be scored: {cause}", self.name())))
    }

    /// The direction in which it is translated.
    pub fn languages(&self) -> Languages {
        let [source, target] = self.0.header.languages.clone();
        Languages { source, target }
    }

    pub fn language(&self, side: Side) -> &str {
        &self.0.header.languages[side.index()]
    }

    pub fn turn(&self, index: usize) -> StoredTurn<'_> {
        StoredTurn::new(self, index)
    }

    pub fn turns(&self) -> impl ExactSizeIterator<Item = StoredTurn<'_>> {
        (0..self.0.turns.len()).map(|index| self.turn(index))
    }

    /// Each turn's keys, in order.
    pub fn keys(&self) -> &[Keys] {
        &self.0.keys
    }

    /// The turns that training does not drop, by their size.
    pub(crate) fn classes(&self) -> &[Class] {
        &self.0.classes
    }

    pub(crate) fn member(&self, class: &Class, rank: usize) -> StoredTurn<'_> {
        self.turn(self.0.members[class.start as usize + rank] as usize)
    }
}
