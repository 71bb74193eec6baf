//! Small questions about characters and words.

use std::ops::Range;

/// Declares a regular expression that is compiled at its first use.
macro_rules! regex {
    ($(#[$doc:meta])* $name:ident = $($part:literal)+) => {
        $(#[$doc])*
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!($($part),+)).expect("the expression is valid")
        });
    };
}
pub(crate) use regex;

/// Whether a word goes on through this character. Scripts from Thai on, in Unicode's order, mostly
/// set no spaces around words or attach particles to them, so there a word may end anywhere.
pub(crate) fn joins(character: char) -> bool {
    let is_spaced = character < '\u{e00}' || ('\u{1e00}'..'\u{2000}').contains(&character);
    is_spaced && (character.is_alphanumeric() || ('\u{300}'..'\u{370}').contains(&character))
}

/// Whether no word runs through either end of `range`.
pub(crate) fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let inside = &text[range.clone()];
    !(inside.starts_with(joins) && text[..range.start].ends_with(joins)
        || inside.ends_with(joins) && text[range.end..].starts_with(joins))
}

/// The length of `word` if `text` begins with it, in any case. A final `*` stands for any ending.
pub(crate) fn leading_word(text: &str, word: &str) -> Option<usize> {
    let stem = word.trim_end_matches('*');
    let (start, rest) = text.split_at_checked(stem.len())?;
    let is_same = start.eq_ignore_ascii_case(stem)
        || !stem.is_ascii() && start.to_lowercase() == stem.to_lowercase();
    let ending = rest.len() - rest.trim_start_matches(|c: char| joins(c) && !c.is_numeric()).len();
    let ending = if stem.ends_with(joins) { ending } else { 0 };
    (is_same && (ending == 0 || stem != word)).then_some(stem.len() + ending)
}

/// The last word of `text`, if only spaces follow it.
pub(crate) fn last_word(text: &str) -> &str {
    let text = text.trim_end_matches(' ');
    &text[text.trim_end_matches(joins).len()..]
}

/// Whether these letters are capitals, and there are at least two. `ß` has no usual capital.
pub(crate) fn is_in_capitals(text: impl Iterator<Item = char>) -> bool {
    let mut letters = text.filter(|&c| c.is_alphabetic() && c != 'ß');
    letters.try_fold(0, |count, c| c.is_uppercase().then_some(count + 1)).is_some_and(|it| it > 1)
}
