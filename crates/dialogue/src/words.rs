//! Counts the words of a text.

use crate::normalize::{Punctuation, is_unspaced, normalize};

/// Chinese has no spaces, and its words have about this many characters.
const CHARACTERS_A_WORD: usize = 2;

/// The words of a text, as `max_words` counts them.
pub fn count_words(text: &str) -> usize {
    count_normalized_words(&normalize(text, Punctuation::Kept))
}

/// What stands between spaces. Chinese counts by its characters, without its punctuation.
pub fn count_normalized_words(text: &str) -> usize {
    let characters =
        if text.is_ascii() { 0 } else { text.chars().filter(|&c| is_unspaced(c)).count() };
    if characters == 0 {
        return text.bytes().filter(|&byte| byte == b' ').count() + usize::from(!text.is_empty());
    }
    let between = text.split(|c| c == ' ' || is_unspaced(c));
    let words = between.filter(|word| word.contains(char::is_alphanumeric)).count();
    words + characters.div_ceil(CHARACTERS_A_WORD)
}

#[cfg(test)]
mod tests {
    use super::count_words;

    #[test]
    fn two_chinese_characters_count_as_a_word() {
        for (text, words) in [
            ("", 0),
            ("Schön, danke!", 2),
            ("好，吗？", 1),
            ("我用 iPhone12和WiFi。", 4),
            (" ok \t👍🏽", 2),
        ] {
            assert_eq!(count_words(text), words, "{text}");
        }
    }
}
