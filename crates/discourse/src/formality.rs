//! Whether a text says *du* or *Sie*.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::words::{Word, has_any, is_english, is_german, words};

const INFORMAL: &str = "du dich dir dein deine deinem deinen deiner deines deins euch euer eure eurem euren eurer eures";
/// With a capital these are the formal address, and without one they mean *she* or *they*.
pub(crate) const FORMAL: &str = "sie ihnen ihr ihre ihrem ihren ihrer ihres";
pub(crate) const SECOND_PERSON: &str = "you your yours yourself yourselves u ur";
/// English words that may become *sie* or *ihr* too.
const THIRD_PERSON: &str = "she her hers they them their theirs";

/// How a speaker addresses the other party.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Formality {
    Formal,
    Informal,
}

impl Formality {
    /// Whether the rules can tell the two forms apart in this language.
    pub fn is_marked_in(language: &str) -> bool {
        is_german(language)
    }

    /// The commonest words of this form, in a language that marks it.
    pub fn words_in(self, language: &str) -> Option<&'static str> {
        Self::is_marked_in(language).then_some(match self {
            Self::Formal => "Sie Ihnen Ihr",
            Self::Informal => "du dir dein",
        })
    }

    /// A turn in this form, with a command and several pronouns.
    pub fn example_in(self, language: &str) -> Option<&'static str> {
        Self::is_marked_in(language).then_some(match self {
            Self::Formal => {
                "Lassen Sie mich bitte wissen, ob Sie noch da sind. Ich danke Ihnen für Ihre Geduld."
            }
            Self::Informal => {
                "Lass mich bitte wissen, ob du noch da bist. Ich danke dir für deine Geduld."
            }
        })
    }

    /// The form that a text uses, unless it uses neither or both.
    pub fn of(language: &str, text: &str) -> Option<Self> {
        Self::of_pair("", "", language, text)
    }

    /// The form of a translation. An English source settles what a *Sie* means that starts a
    /// sentence, or that was typed without its capital.
    pub fn of_pair(
        source_language: &str,
        source: &str,
        target_language: &str,
        target: &str,
    ) -> Option<Self> {
        match Self::all_of_pair(source_language, source, target_language, target)[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// As [`Self::of_pair`], but a translation that mixes the forms has both.
    pub fn all_of_pair(
        source_language: &str,
        source: &str,
        target_language: &str,
        target: &str,
    ) -> Vec<Self> {
        if !Self::is_marked_in(target_language) {
            return Vec::new();
        }
        let source = if is_english(source_language) { words(source) } else { Vec::new() };
        forms(&source, &words(target))
    }
}

/// Each form that `german` uses, once. `english` says the same, or is empty.
pub(crate) fn forms(english: &[Word], german: &[Word]) -> Vec<Formality> {
    // The "du" of a French name stands in both texts.
    let is_informal =
        INFORMAL.split(' ').any(|form| has_any(german, form) && !has_any(english, form));
    let has_it = has_any(english, "it its");
    let means_you =
        has_any(english, SECOND_PERSON) && !has_any(english, THIRD_PERSON) && !is_informal;
    let is_formal = german.iter().filter(|word| word.is_in(FORMAL)).any(|word| {
        // Without a capital, it may also translate "it", and "ihr" may be the informal plural.
        let is_likely = word.is_capitalised || (word.lower != "ihr" && !has_it);
        word.is_capitalised_within_sentence() || (means_you && is_likely)
    });
    let forms = [(is_formal, Formality::Formal), (is_informal, Formality::Informal)];
    forms.into_iter().filter_map(|(is_used, form)| is_used.then_some(form)).collect()
}

impl FromStr for Formality {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "formal" => Ok(Self::Formal),
            "informal" => Ok(Self::Informal),
            _ => Err(format!("the formality is formal or informal, and not {name:?}")),
        }
    }
}

impl fmt::Display for Formality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Formal => "formal",
            Self::Informal => "informal",
        })
    }
}
