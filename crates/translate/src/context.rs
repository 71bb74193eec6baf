//! Decides which earlier turns bear on a translation, and cuts dialogues down to them.

use std::ops::Range;

use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::{Context, ContextEncoder, Languages};

use crate::decoder::Options;
use crate::error::{Error, Result};

/// Some turns of a dialogue, for one model to translate.
pub(crate) struct Selection<'a> {
    pub dialogue: &'a Dialogue,
    /// Indexes into the dialogue's turns, in rising order.
    pub turns: Vec<usize>,
    /// Whether the model must not read the translations that the dialogue has.
    pub hides_translations: bool,
    pub options: Options<'a>,
}

impl Selection<'_> {
    /// The stretch of the dialogue that holds the selected turns and their context, with its
    /// languages spelt as in `languages`, and the index of that stretch's first turn.
    pub fn excerpt(
        &self,
        context: Option<Context>,
        languages: &Languages,
    ) -> Result<(Dialogue, usize)> {
        let ends = self.turns.first().zip(self.turns.last());
        let range = ends.map_or(0..0, |(&first, &last)| window(first, context).start..last + 1);
        let Dialogue { id, kind, turns } = self.dialogue;
        let mut excerpt =
            Dialogue { id: id.clone(), kind: *kind, turns: turns[range.clone()].to_vec() };
        if self.hides_translations {
            hide_translations(&mut excerpt);
        }
        excerpt.match_languages(languages).map_err(Error::Invalid)?;
        Ok((excerpt, range.start))
    }
}

/// Leaves a chat as its parties wrote it. A sentence pair keeps both its sides.
pub fn hide_translations(dialogue: &mut Dialogue) {
    if !dialogue.is_pair() {
        dialogue.turns.iter_mut().for_each(|turn| turn.translation = None);
    }
}

/// The indexes of the turns that a model reads before turn number `turn`.
pub(crate) fn window(turn: usize, context: Option<Context>) -> Range<usize> {
    turn.saturating_sub(context.map_or(0, |context| context.turns))..turn
}

/// Whether a model reads the other party's turns in translation. `dia` reads them as spoken.
pub(crate) fn reads_translations(context: Option<Context>) -> bool {
    context.is_some_and(|context| context.encoder != ContextEncoder::Dia)
}

/// The turns that a reverse model must translate before a model of `languages` has all the
/// context of `turns`. Both lists are in rising order.
pub(crate) fn gaps(
    dialogue: &Dialogue,
    turns: &[usize],
    context: Option<Context>,
    languages: &Languages,
) -> Vec<usize> {
    let (reversed, context) =
        (languages.reversed(), context.filter(|_| reads_translations(context)));
    let mut read: Vec<_> = turns.iter().flat_map(|&turn| window(turn, context)).collect();
    read.sort_unstable();
    read.dedup();
    read.retain(|&turn| awaits_translation(&dialogue.turns[turn], &reversed));
    read
}

/// Whether a model of `languages` has a translation to add to the turn.
pub fn awaits_translation(turn: &Turn, languages: &Languages) -> bool {
    let is_blank = |text: &str| text.trim().is_empty();
    !is_blank(&turn.text)
        && turn.translation.as_deref().is_none_or(is_blank)
        && languages.find(&turn.language) == Some(&languages.source)
}
