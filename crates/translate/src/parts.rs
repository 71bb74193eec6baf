//! Cuts a long, unprotected turn into parts that a model can translate.

use mmt_dialogue::normalize::{Punctuation, normalize};
use mmt_dialogue::{Result, Side};
use mmt_language::Writing;
use mmt_tokenizer::Tokenizer;
use unicode_segmentation::UnicodeSegmentation;

/// A sentence of more tokens than this is cut between words.
const MAX_PART_TOKENS: usize = 128;

/// Gives the tokens that a model reads for a text in `language`, as a corpus would.
pub(crate) fn encode(text: &str, tokenizer: &Tokenizer, language: &str) -> Result<Vec<u32>> {
    let text = match tokenizer.normalizes() {
        true => normalize(text.trim(), Punctuation::of(language)),
        false => text.trim().into(),
    };
    tokenizer.encode(&text, Side::Source)
}

/// Gives the `tokens` of each part of `text`, in order. A part is a sentence, by Unicode's rules
/// (UAX #29), or a piece of a sentence that is too long.
pub(crate) fn split<T>(text: &str, tokens: impl Fn(&str) -> Result<Vec<T>>) -> Result<Vec<Vec<T>>> {
    // The next piece is on top.
    let mut pieces: Vec<_> = text.split_sentence_bounds().collect();
    pieces.reverse();
    let mut parts = Vec::new();
    while let Some(piece) = pieces.pop().map(str::trim) {
        let part = tokens(piece)?;
        match (part.len() > MAX_PART_TOKENS).then(|| middle(piece)).flatten() {
            Some(at) => pieces.extend([&piece[at..], &piece[..at]]),
            None if part.is_empty() => {}
            None => parts.push(part),
        }
    }
    Ok(parts)
}

/// The best place to cut `text` in two: the space nearest to its middle or, where it has none,
/// the nearest border of a word, or else of a character.
fn middle(text: &str) -> Option<usize> {
    let nearest = |places: &mut dyn Iterator<Item = usize>| {
        places.filter(|&at| at > 0).min_by_key(|at| at.abs_diff(text.len() / 2))
    };
    nearest(&mut text.match_indices(char::is_whitespace).map(|(at, _)| at))
        .or_else(|| nearest(&mut text.split_word_bound_indices().map(|(at, _)| at)))
        .or_else(|| nearest(&mut text.char_indices().map(|(at, _)| at)))
}

/// What stands between two sentences of `language`.
pub(crate) fn separator(language: &str) -> &'static str {
    match mmt_language::writing(language) {
        Writing::Chinese | Writing::Japanese => "",
        // Thai and its neighbours have no spaces between words, but do between sentences.
        Writing::Spaced | Writing::Korean | Writing::Unspaced => " ",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a token.
    fn parts(text: &str) -> Vec<String> {
        let parts = split(text, |text| Ok(text.chars().collect())).unwrap();
        parts.into_iter().map(String::from_iter).collect()
    }

    #[test]
    fn each_sentence_is_a_part() {
        let text = "It costs 3.50 today. Really?\n\nYes! 👍 好的。谢谢！";
        assert_eq!(parts(text), ["It costs 3.50 today.", "Really?", "Yes!", "👍 好的。", "谢谢！"]);
    }

    #[test]
    fn a_long_sentence_is_cut_between_words_and_loses_nothing() {
        let words = "don't stop, well-known ".repeat(100);
        assert_eq!(parts(&words).join(" "), words.trim());
        for unspaced in ["好".repeat(1000), "a".repeat(1000), "e\u{301}".repeat(1000)] {
            assert_eq!(parts(&unspaced).concat(), unspaced);
        }
        for text in [words, "好".repeat(1000), "a".repeat(1000)] {
            let lengths = parts(&text).into_iter().map(|part| part.chars().count());
            lengths.for_each(|length| assert!((32..=MAX_PART_TOKENS).contains(&length)));
        }
    }
}
