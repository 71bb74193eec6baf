//! Which pieces a job's languages can need.
//!
//! How a word is cut depends only on the pieces inside it. So keeping every piece that the
//! languages' letters spell keeps the tokens of all their words, even those that no corpus has.

use ahash::AHashSet;
use mmt_dialogue::{Error, Result};
use mmt_spec::Languages;
use regex::Regex;

use super::Published;
use crate::sentencepiece::SPACE;

/// Digits, punctuation, symbols, emoji and accents belong to every language, and ASCII to any text.
const SHARED: &str = r"\p{ASCII}\p{sc=Common}\p{sc=Inherited}";

pub(super) struct Alphabet {
    /// Matches a letter of another script than the languages' own.
    of_other_scripts: Regex,
    /// Matches those too that only other languages use, as `ł` in a job of English and German.
    of_other_languages: Regex,
    /// The characters of the job's text.
    seen: AHashSet<char>,
}

impl Alphabet {
    pub fn new(published: &Published, languages: &Languages, words: &[&str]) -> Result<Self> {
        let (mut scripts, mut letters) = (SHARED.to_owned(), SHARED.to_owned());
        for label in [&languages.source, &languages.target] {
            let script = letters_of(label).ok_or_else(|| {
                Error::invalid(format_args!(
                    "cannot trim the vocabulary, since the script of {label:?} is not known; name \
                     the language by a code such as de or sr-Latn"
                ))
            })?;
            scripts += &script;
            letters += &mmt_language::alphabet(label).map_or(script, |small| {
                let both = small.iter().flat_map(|&letter| letter.to_uppercase().chain([letter]));
                regex::escape(&String::from_iter(both))
            });
        }
        let mut seen = AHashSet::new();
        for word in words.iter().filter(|word| !word.is_ascii()) {
            for splitter in &published.splitters[..published.vocabulary.models.len()] {
                seen.extend(splitter.normalize(word)?.chars());
            }
        }
        let other = |class| Regex::new(&format!("[^{class}]")).expect("the classes are valid");
        Ok(Self { of_other_scripts: other(scripts), of_other_languages: other(letters), seen })
    }

    /// Each single letter of the scripts stays, so that a foreign name can still be written.
    pub fn spells(&self, piece: &str) -> bool {
        let is_single = piece.trim_start_matches(SPACE).chars().nth(1).is_none();
        let foreign = if is_single { &self.of_other_scripts } else { &self.of_other_languages };
        let mut letters = foreign.find_iter(piece).flat_map(|found| found.as_str().chars());
        letters.all(|letter| self.seen.contains(&letter))
    }
}

/// The inside of a regular expression's class that matches the letters of a language's scripts.
pub(super) fn letters_of(label: &str) -> Option<String> {
    let scripts = mmt_language::scripts(label);
    let letters: String = scripts.iter().map(|script| format!(r"\p{{scx={script}}}")).collect();
    Regex::new(&letters).is_ok().then_some(letters).filter(|letters| !letters.is_empty())
}
