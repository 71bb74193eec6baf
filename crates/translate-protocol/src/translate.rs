//! The call that translates, and its answer.

use mmt_dialogue::Dialogue;
use mmt_protect::Glossary;
use mmt_spec::Formality;
use serde::{Deserialize, Serialize};

/// The most that [`Translate::alternatives`] may be.
pub const MAX_ALTERNATIVES: usize = 16;

/// Translates some turns of a dialogue, each with the turns before it as its context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Translate {
    pub dialogue: Dialogue,
    pub turns: Turns,
    /// Whether the dialogue's translations may be a test set's references. They are then not read
    /// while the other party's turns are translated for context, or they would leak into the result.
    /// A `concat` model reads none of them at all.
    pub has_references: bool,
    /// Its terms win over those of [`crate::Load::glossary`].
    pub glossary: Glossary,
    /// This wins over [`crate::Load::formality`].
    pub formality: Option<Formality>,
    /// How many other translations to give at most. A beam of N finds N - 1 for each sentence.
    pub alternatives: usize,
    /// Whether to fill in [`Translation::context`].
    pub shows_context: bool,
}

impl Translate {
    /// Asks for a dialogue of a file: every turn that is spoken in the model's source language.
    pub fn file(dialogue: Dialogue) -> Self {
        Self { turns: Turns::InSource, has_references: true, ..Self::newest(dialogue) }
    }

    /// Asks for the newest turn of a chat that is going on.
    pub fn newest(dialogue: Dialogue) -> Self {
        Self {
            dialogue,
            turns: Turns::Last,
            has_references: false,
            glossary: Glossary::default(),
            formality: None,
            alternatives: 0,
            shows_context: false,
        }
    }
}

/// Which turns of a dialogue to translate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Turns {
    /// Those spoken in the model's source language. A sentence pair always counts as one.
    InSource,
    /// Those spoken in its target language, in the opposite direction.
    InTarget,
    /// The last one, in the direction that reads its language.
    Last,
}

/// The translation of one turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Translation {
    /// The turn's index among all the turns of its dialogue or, for a corpus, of that corpus.
    pub turn: usize,
    /// It is empty only if the turn is. With protection, it keeps the turn's line breaks.
    pub text: String,
    /// The geometric mean of the probabilities of its tokens, from 0 to 1. It is 1 for a turn that
    /// has nothing to translate, and 0 if a sentence had to be left untranslated.
    pub confidence: f32,
    /// Other translations with the same guarantees, the best first.
    pub alternatives: Vec<Alternative>,
    /// The earlier turns that the model read, the oldest first, if they were asked for.
    pub context: Vec<String>,
    /// Whether a turn of the other party was left out of the context for want of a translation.
    pub missing_context: bool,
    /// Whether the model never ended the translation, so that the search had to cut it off.
    pub is_cut_off: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alternative {
    pub text: String,
    pub confidence: f32,
}

impl Translation {
    /// The text as one line that is safe to print. A space stands for each run of line breaks and
    /// other control characters.
    pub fn line(&self) -> String {
        let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        let pieces: Vec<_> = self.text.split(breaks_line).collect();
        if pieces.len() == 1 {
            return self.text.clone();
        }
        let pieces = pieces.into_iter().map(str::trim).filter(|piece| !piece.is_empty());
        pieces.collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_no_break_and_no_control_character() {
        let line = |text: &str| Translation { text: text.into(), ..<_>::default() }.line();
        assert_eq!(line("Bitte:\r\n - eins\n\n\u{1b}[2J\u{2028}zwei\n"), "Bitte: - eins [2J zwei");
        assert_eq!(line("  ?"), "  ?");
    }
}
