//! Turns text into tokens, on all cores.
//!
//! What a model reads is normalised, and what it learns to write stays as it was typed. A chat's
//! target side is both: it is written in translation, and read as the context of `dia` and in
//! utterance and speaker discrimination. Where its two forms differ, it is encoded twice.

use mmt_dialogue::normalize::{Punctuation, normalize};
use mmt_dialogue::random::{hash, mix};
use mmt_dialogue::{Dialogue, Result, Side, words};
use mmt_language::Writing;
use mmt_spec::Languages;
use mmt_tokenizer::Tokenizer;
use rayon::prelude::*;

/// The hash of a turn's normalised text on each side, by which turns are compared.
pub type Keys = [u64; 2];
/// The key of a side that has no text.
pub const NO_TEXT: u64 = 0;

/// One turn's tokens, and what cleaning needs to know of it.
#[derive(Default)]
pub struct Encoded {
    /// The source side as a model reads it, and the target side as a model writes it.
    pub tokens: [Vec<u32>; 2],
    /// The target side as a model reads it, where that differs.
    pub(crate) normalized_target: Option<Vec<u32>>,
    /// Whether it was exempt from the normalisation that the vocabulary asks for.
    pub(crate) is_as_typed: bool,
    pub keys: Keys,
    /// A hash that is equal for turns with equal `tokens`.
    pub identity: u64,
    /// The number of words on its longer side.
    pub words: usize,
}

/// Pairs each dialogue with its part of what [`Encoder::encode`] gave.
pub fn by_dialogue<'a>(
    dialogues: &'a [Dialogue],
    mut encoded: &'a [Encoded],
) -> impl Iterator<Item = (&'a Dialogue, &'a [Encoded])> {
    dialogues.iter().map(move |dialogue| {
        (dialogue, encoded.split_off(..dialogue.turns.len()).expect("each turn was encoded"))
    })
}

pub struct Encoder<'a> {
    tokenizer: &'a Tokenizer,
    source_language: &'a str,
    writing: [Writing; 2],
}

impl<'a> Encoder<'a> {
    pub fn new(tokenizer: &'a Tokenizer, Languages { source, target }: &'a Languages) -> Self {
        let writing = [source, target].map(|language| mmt_language::writing(language));
        Self { tokenizer, source_language: source, writing }
    }

    /// Encodes each turn of the dialogues, in order. They must spell their languages as the
    /// encoder does. A model that learnt from text as it was typed never gets it normalised,
    /// whatever `may_normalize` says.
    pub fn encode(&self, dialogues: &[Dialogue], may_normalize: bool) -> Result<Vec<Encoded>> {
        let normalizes = may_normalize && self.tokenizer.normalizes();
        let turns = dialogues.iter().flat_map(|dialogue| {
            // A lone turn is no context and no discrimination sample, so its target is never read.
            let reads_target = dialogue.turns.len() > 1;
            dialogue.turns.iter().map(move |turn| (turn.sides(self.source_language), reads_target))
        });
        let encode = |(texts, reads_target)| self.turn(texts, normalizes, reads_target);
        Vec::from_iter(turns).into_par_iter().map(encode).collect()
    }

    fn turn(&self, texts: [&str; 2], normalizes: bool, reads_target: bool) -> Result<Encoded> {
        let is_as_typed = !normalizes && self.tokenizer.normalizes();
        let mut turn = Encoded { is_as_typed, ..Encoded::default() };
        for side in [Side::Source, Side::Target] {
            let (typed, writing) = (texts[side.index()].trim(), self.writing[side.index()]);
            let normal = normalize(typed, Punctuation::from(writing));
            let read = if normalizes { &normal } else { typed };
            // A target of invisible characters alone is no translation.
            let text = if side == Side::Source || read.is_empty() { read } else { typed };
            turn.tokens[side.index()] = self.tokenizer.encode(text, side)?;
            if reads_target && text != read {
                turn.normalized_target = Some(self.tokenizer.encode(read, side)?);
            }

            let key = if normal.is_empty() { NO_TEXT } else { hash(&normal) };
            turn.keys[side.index()] = key;
            turn.identity = mix(turn.identity, if text == normal { key } else { hash(text) });
            turn.words = turn.words.max(words::count_normalized(&normal, writing));
        }
        Ok(turn)
    }
}
