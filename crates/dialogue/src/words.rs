//! Counts the words of a text, as `max_words` does.

use mmt_language::Writing;

use crate::normalize::{Punctuation, is_han_or_kana, normalize};

/// Chinese and Japanese words have about this many characters.
const HAN_A_WORD: usize = 2;
/// Words of Thai and its kin have about this many characters, counting vowel signs and tone marks.
const LETTERS_A_WORD: usize = 5;

/// Counts the words of a text in a language of that writing.
pub fn count(text: &str, writing: Writing) -> usize {
    count_normalized(&normalize(text, Punctuation::Kept), writing)
}

/// A word is what stands between spaces. Scripts without spaces are counted by their characters.
pub fn count_normalized(text: &str, writing: Writing) -> usize {
    if writing == Writing::Unspaced {
        let letters = |run: &str| run.chars().filter(|c| !c.is_ascii()).count();
        let runs = text.split_terminator(' ');
        return runs.map(|run| letters(run).div_ceil(LETTERS_A_WORD).max(1)).sum();
    }
    let characters =
        if text.is_ascii() { 0 } else { text.chars().filter(|&c| is_han_or_kana(c)).count() };
    if characters == 0 {
        return text.bytes().filter(|&byte| byte == b' ').count() + usize::from(!text.is_empty());
    }
    let between = text.split(|c| c == ' ' || is_han_or_kana(c));
    let words = between.filter(|word| word.contains(char::is_alphanumeric)).count();
    words + characters.div_ceil(HAN_A_WORD)
}

#[cfg(test)]
mod tests {
    #[test]
    fn scripts_without_spaces_are_counted_by_their_characters() {
        for (language, text, words) in [
            ("en", "", 0),
            ("de", "Schön, danke!", 2),
            ("zh", "好，吗？", 1),
            ("cmn", "我用 iPhone12和WiFi。", 4),
            ("en", " ok \t👍🏽", 2),
            ("ko", "감사합니다 고객님", 2),
            ("tha", "ขอบคุณมากครับ WiFi", 4),
            ("th", "", 0),
        ] {
            assert_eq!(super::count(text, mmt_language::writing(language)), words, "{text}");
        }
    }
}
