//! Which gender a German translation gives to the English *it*.

use crate::formality::SECOND_PERSON;
use crate::words::{Word, has_any};

/// A German pronoun might translate one of these, and not *it*.
const OTHER_PRONOUNS: &str = "he him she her they them";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gender {
    Masculine,
    Feminine,
    Neuter,
}

/// Each gender that `german` gives to the *it* of `english`, once.
pub(crate) fn genders(english: &[Word], german: &[Word]) -> Vec<Gender> {
    if !has_any(english, "it") || has_any(english, OTHER_PRONOUNS) {
        return Vec::new();
    }
    let has_you = has_any(english, SECOND_PERSON);
    let is_feminine = |word: &Word| {
        word.lower == "sie" && (!word.is_capitalised || (word.starts_sentence && !has_you))
    };
    match (has_any(german, "er ihn"), german.iter().any(is_feminine)) {
        (true, true) => vec![Gender::Masculine, Gender::Feminine],
        (true, false) => vec![Gender::Masculine],
        (false, true) => vec![Gender::Feminine],
        // Beside another pronoun, "es" is mostly impersonal, as in "es gibt".
        (false, false) => Vec::from_iter(has_any(german, "es").then_some(Gender::Neuter)),
    }
}
