//! Translates each chat's turns one after another, for a model that continues from its own output.

use mmt_corpus::formality_so_far;
use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::{Context, Formality, Languages, MAX_PASSAGE_TOKENS};
use mmt_translate_protocol::Translation;

use crate::context::{Selection, awaits_translation, hide_translations, window};
use crate::decoder::Options;
use crate::error::{Error, Result};

/// A longer turn would not fit in a passage, so it is not translated merely to serve as context.
const MAX_CONTEXT_BYTES: usize = 8 * MAX_PASSAGE_TOKENS;

/// A selection whose translation is under way.
struct Chat<'a> {
    selection: &'a Selection<'a>,
    /// It has the translations that have been made so far.
    dialogue: Dialogue,
    /// The turns still to translate, the next one last.
    waiting: Vec<usize>,
    found: Vec<Translation>,
}

/// Gives a list of translations for each selection. `translate` is given the next turn of every
/// chat at once, so the chats share their batches, and none depends on another.
pub(crate) fn translate(
    selections: &[Selection],
    context: Context,
    languages: &Languages,
    mut translate: impl FnMut(&[Selection]) -> Result<Vec<Vec<Translation>>>,
) -> Result<Vec<Vec<Translation>>> {
    let chats = selections.iter().map(|selection| Chat::new(selection, context, languages));
    let mut chats: Vec<_> = chats.collect::<Result<_>>()?;
    loop {
        let mut open: Vec<_> = (chats.iter_mut())
            .filter(|chat| !chat.waiting.is_empty() && (chat.selection.options.is_wanted)())
            .collect();
        if open.is_empty() {
            return Ok(chats.into_iter().map(|chat| chat.found).collect());
        }
        let found = translate(&Vec::from_iter(open.iter().map(|chat| chat.next(languages))))?;
        for (chat, translation) in open.iter_mut().zip(found.into_iter().flatten()) {
            chat.add(translation, languages);
        }
    }
}

impl<'a> Chat<'a> {
    fn new(selection: &'a Selection, context: Context, languages: &Languages) -> Result<Self> {
        let mut dialogue = selection.dialogue.clone();
        dialogue.match_languages(languages).map_err(Error::Invalid)?;
        if selection.hides_translations {
            hide_translations(&mut dialogue);
        }
        let is_lacking = |turn: &Turn| {
            awaits_translation(turn, languages) && turn.text.len() <= MAX_CONTEXT_BYTES
        };
        let read = selection.turns.iter().flat_map(|&turn| window(turn, Some(context)));
        let mut waiting: Vec<_> = read.filter(|&turn| is_lacking(&dialogue.turns[turn])).collect();
        waiting.extend(&selection.turns);
        waiting.sort_unstable_by(|a, b| b.cmp(a));
        waiting.dedup();
        Ok(Self { selection, dialogue, waiting, found: Vec::new() })
    }

    fn next(&self, languages: &Languages) -> Selection<'_> {
        let (turn, options) = (self.waiting[self.waiting.len() - 1], self.selection.options);
        let formality_so_far = self.formality_before(turn, languages);
        Selection {
            dialogue: &self.dialogue,
            turns: vec![turn],
            hides_translations: false,
            options: Options { formality_so_far, ..options },
        }
    }

    fn formality_before(&self, turn: usize, languages: &Languages) -> Option<Formality> {
        let Languages { source, target } = languages;
        let earlier = self.dialogue.turns[..turn].iter().rev();
        let earlier = earlier.map(|turn| (turn.sides(source), turn.language == *source));
        formality_so_far([source, target], earlier)
    }

    fn add(&mut self, translation: Translation, languages: &Languages) {
        self.waiting.pop();
        let (turn, text) = (&mut self.dialogue.turns[translation.turn], translation.text.clone());
        if turn.language == languages.source {
            turn.translation = Some(text);
        } else {
            // A derived corpus is translated from its translations, so its texts are the references.
            turn.text = text;
        }
        if self.selection.turns.binary_search(&translation.turn).is_ok() {
            // Every turn that could be read has been translated first.
            self.found.push(Translation { missing_context: false, ..translation });
        }
    }
}
