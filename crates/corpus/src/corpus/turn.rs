//! A turn of a prepared corpus, and the rows that it gives.

use mmt_dialogue::{Side, Turn};
use mmt_spec::{ContextTurn, Formality, MAX_TARGET_TOKENS, MAX_UTTERANCE_TOKENS, Row};

use super::Corpus;
use crate::formality::formality_so_far;
use crate::shards::{Flag, Record};
use crate::spoken::{Reading, SpokenTurn, Window};

/// One turn of a [`Corpus`].
#[derive(Clone, Copy)]
pub struct StoredTurn<'a> {
    corpus: &'a Corpus,
    record: &'a Record,
    /// Its place among all turns of the corpus.
    pub index: usize,
}

impl<'a> StoredTurn<'a> {
    pub(super) fn new(corpus: &'a Corpus, index: usize) -> Self {
        Self { corpus, record: &corpus.0.turns[index], index }
    }

    /// One side as a model reads it. It is empty if the turn has no text in that language.
    pub fn tokens(self, side: Side) -> &'a [u32] {
        let (tokens, range) = (&self.corpus.0.tokens, self.record.tokens.range(side));
        if side == Side::Target && self.is(Flag::NormalizedTarget) {
            return &tokens[range.end + 1..][..tokens[range.end] as usize];
        }
        &tokens[range]
    }

    /// The target side as a model learns to write it.
    pub fn target(self) -> &'a [u32] {
        &self.corpus.0.tokens[self.record.tokens.range(Side::Target)]
    }

    pub fn has(self, side: Side) -> bool {
        !self.record.tokens.range(side).is_empty()
    }

    /// One side as it was typed.
    pub fn text(self, side: Side) -> &'a str {
        let bytes = &self.corpus.0.text[self.record.text.range(side)];
        str::from_utf8(bytes).expect("the text was stored from strings")
    }

    pub fn is(self, flag: Flag) -> bool {
        self.record.is(flag)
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

    /// The last `turns` turns before it, newest first, less those with no text on `side`.
    pub fn context(self, side: Side, turns: usize) -> impl Iterator<Item = ContextTurn<'a>> {
        let earlier = self.history().take(turns).filter(move |turn| turn.has(side));
        earlier.map(move |turn| turn.as_context(side, self))
    }

    /// The row from which it is translated.
    pub fn source_row(self, window: Window) -> Row<'a> {
        let utterance = cut(self.tokens(Side::Source), MAX_UTTERANCE_TOKENS);
        let read = self.window(window).filter(|&(turn, side)| turn.has(side));
        if window.reading != Reading::Both {
            return Row::fit(utterance, read.map(|(turn, side)| turn.as_context(side, self)));
        }
        let mut context: Vec<_> = read.map(|(turn, _)| turn.in_both_languages()).collect();
        context.reverse();
        let row = Row::new(context, utterance);
        let earlier = self.history().map(|turn| (turn.texts(), turn.is(Flag::InSource)));
        let formality = formality_so_far(self.languages(), earlier);
        Row { context: row.passage(window.turns).to_vec(), utterance, formality }
    }

    /// The turn as a `concat` model reads it before a later one.
    pub(crate) fn in_both_languages(self) -> ContextTurn<'a> {
        ContextTurn { target: self.target(), ..ContextTurn::new(self.tokens(Side::Source), false) }
    }

    /// The form of address on its target side.
    pub(crate) fn formality(self) -> Option<Formality> {
        let ([source_language, target_language], [source, target]) =
            (self.languages(), self.texts());
        Formality::of_pair(source_language, source, target_language, target)
    }

    fn languages(self) -> [&'a str; 2] {
        [Side::Source, Side::Target].map(|side| self.corpus.language(side))
    }

    fn texts(self) -> [&'a str; 2] {
        [Side::Source, Side::Target].map(|side| self.text(side))
    }

    pub(super) fn spoken(self, window: Window) -> SpokenTurn<'a> {
        let row = self.source_row(window);
        let read = self.window(window).filter(|&(turn, side)| turn.has(side));
        let shown = |(turn, side): (Self, Side)| match window.reading {
            Reading::Both if turn.has(Side::Source) => turn.text(Side::Source),
            _ => turn.text(side),
        };
        let mut context: Vec<_> = read.map(shown).take(row.context.len()).collect();
        context.reverse();
        let is_missing = |(turn, side): (Self, Side)| {
            let other = if window.reading == Reading::Both { Side::Source } else { Side::Target };
            !turn.has(side) && turn.has(other)
        };
        SpokenTurn {
            index: self.index,
            target: cut(self.target(), MAX_TARGET_TOKENS),
            source: self.text(Side::Source),
            reference: self.translation(Side::Target),
            context,
            truncated: row.utterance.len() < self.tokens(Side::Source).len(),
            missing_context: self.window(window).any(is_missing),
            row,
        }
    }

    /// A speaker who is not among the `speakers` of its dialogue goes by a number.
    pub(super) fn to_turn(self, speakers: &[String]) -> Turn {
        let [own, other] = self.sides();
        let name = |number: u16| {
            speakers.get(usize::from(number) - 1).map_or_else(|| number.to_string(), String::clone)
        };
        Turn {
            speaker: self.speaker().map(name),
            language: self.corpus.language(own).into(),
            text: self.text(own).into(),
            translation: self.translation(other).map(String::from),
        }
    }

    /// The side of its own text, and the side of its translation.
    fn sides(self) -> [Side; 2] {
        if self.is(Flag::InSource) {
            [Side::Source, Side::Target]
        } else {
            [Side::Target, Side::Source]
        }
    }

    /// A sentence pair has both sides, even where one is an empty line.
    fn translation(self, side: Side) -> Option<&'a str> {
        Some(self.text(side)).filter(|text| !text.is_empty() || self.is(Flag::Pair))
    }

    /// The turns before it, newest first, each with the side that a model needs of it.
    fn window(self, window: Window) -> impl Iterator<Item = (Self, Side)> {
        let side = move |turn: Self| match window.reading {
            Reading::Source => Side::Source,
            Reading::AsSpoken => turn.sides()[0],
            Reading::Both => Side::Target,
        };
        self.history().take(window.turns).map(move |turn| (turn, side(turn)))
    }

    fn as_context(self, side: Side, of: Self) -> ContextTurn<'a> {
        ContextTurn::new(self.tokens(side), self.speaker() != of.speaker())
    }
}

fn cut(tokens: &[u32], most: usize) -> &[u32] {
    &tokens[..tokens.len().min(most)]
}
