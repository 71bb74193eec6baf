//! Finds the words that augmentation may touch.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// The places of a text's words, without those that have a digit or reach into one of `spans`.
pub(super) fn plain_words(text: &str, spans: &[Range<usize>]) -> Vec<Range<usize>> {
    let words = text.unicode_word_indices().filter(|(_, word)| !word.contains(char::is_numeric));
    let is_free =
        |word: &Range<usize>| spans.iter().all(|it| it.end <= word.start || word.end <= it.start);
    words.map(|(start, word)| start..start + word.len()).filter(is_free).collect()
}
