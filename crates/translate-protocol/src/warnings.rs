//! What to tell the user about a run of translations.

use crate::Translation;

/// Counts the translations that came out worse than they could have.
#[derive(Debug, Default)]
pub struct Warnings {
    turns: usize,
    lacking_context: usize,
    cut_off: usize,
    /// The number of the first translation that was cut off, from 1.
    first_cut_off: Option<usize>,
    untranslated: usize,
    first_untranslated: Option<usize>,
}

impl Warnings {
    /// Takes the translations in the order of the output.
    pub fn count(&mut self, translation: &Translation) {
        self.turns += 1;
        self.lacking_context += usize::from(translation.missing_context);
        if translation.is_cut_off {
            self.cut_off += 1;
            self.first_cut_off.get_or_insert(self.turns);
        }
        if translation.confidence == 0.0 {
            self.untranslated += 1;
            self.first_untranslated.get_or_insert(self.turns);
        }
    }

    /// Gives a line for each kind of flaw that was counted.
    pub fn lines(&self) -> Vec<String> {
        let Self {
            turns,
            lacking_context,
            cut_off,
            first_cut_off,
            untranslated,
            first_untranslated,
        } = *self;
        let context = (lacking_context > 0).then(|| {
            format!(
                "{lacking_context} of {turns} turns lack part of their context, because a turn \
                 of the other party has no `translation`; a reverse model can supply it"
            )
        });
        let length = first_cut_off.map(|first| {
            format!(
                "{cut_off} of {turns} translations were cut off, because the model did not end \
                 them; the first is number {first}"
            )
        });
        let copied = first_untranslated.map(|first| {
            format!(
                "{untranslated} of {turns} turns have a sentence that is left untranslated, \
                 because the model could write no translation of it; the first is number {first}"
            )
        });
        [context, length, copied].into_iter().flatten().collect()
    }
}
