//! The choices that a reference makes, and whether a translation makes the same ones.

use crate::formality::{Formality, forms};
use crate::gender::{Gender, genders};
use crate::terms::{Terms, stem};
use crate::words::{Word, is_english, is_german, words};

/// What the reference of one turn chose.
#[derive(Default)]
pub struct Cases {
    /// The source, or nothing if it is not English.
    english: Vec<Word>,
    formality: Option<Formality>,
    gender: Option<Gender>,
    /// The stems of the nouns that it repeats.
    terms: Vec<String>,
}

/// A case is neither right nor wrong if the translation does without the word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub cases: u64,
    pub right: u64,
    pub wrong: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub formality: Tally,
    pub pronouns: Tally,
    pub terms: Tally,
}

/// Takes the source and the reference of each turn of one dialogue, whoever spoke it, and gives
/// each turn's cases. A target other than German has none, and a source other than English has
/// only those of formality.
pub fn cases<'a>(
    source_language: &str,
    target_language: &str,
    turns: impl IntoIterator<Item = [&'a str; 2]>,
) -> Vec<Cases> {
    let (is_english, is_german) = (is_english(source_language), is_german(target_language));
    let mut terms = Terms::default();
    let of_turn = |[source, reference]: [&str; 2]| {
        if !is_german {
            return Cases::default();
        }
        let (english, german) = (words(if is_english { source } else { "" }), words(reference));
        Cases {
            formality: only(forms(&english, &german)),
            gender: only(genders(&english, &german)),
            terms: terms.repeated(&english, &german),
            english,
        }
    };
    turns.into_iter().map(of_turn).collect()
}

fn only<T>(mut choices: Vec<T>) -> Option<T> {
    choices.pop().filter(|_| choices.is_empty())
}

impl Cases {
    pub fn judge(&self, translation: &str) -> Verdict {
        let german = words(translation);
        let is_kept = |term: &&String| german.iter().any(|word| stem(word) == *term);
        let (cases, right) =
            (self.terms.len() as u64, self.terms.iter().filter(is_kept).count() as u64);
        Verdict {
            formality: Tally::of(self.formality, &forms(&self.english, &german)),
            pronouns: Tally::of(self.gender, &genders(&self.english, &german)),
            terms: Tally { cases, right, wrong: cases - right },
        }
    }
}

impl Tally {
    /// A translation that mixes two choices is wrong.
    fn of<T: PartialEq>(wanted: Option<T>, chosen: &[T]) -> Self {
        let Some(wanted) = wanted else { return Self::default() };
        let is_wrong = chosen.iter().any(|choice| *choice != wanted);
        Self { cases: 1, right: (!is_wrong && !chosen.is_empty()).into(), wrong: is_wrong.into() }
    }
}
