//! Gives one spelling to texts that differ only in width, Unicode form, spacing or punctuation.
//!
//! This is for what a model reads, and for comparing texts. What it learns to write stays as typed.

use std::borrow::Cow;

use mmt_language::Writing;
use unicode_normalization::char::decompose_compatible;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// What becomes of a language's punctuation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Punctuation {
    ToAscii,
    /// `，`, `？` and `“` are the usual forms in Chinese and Japanese.
    Kept,
}

impl Punctuation {
    pub fn of(language: &str) -> Self {
        mmt_language::writing(language).into()
    }
}

impl From<Writing> for Punctuation {
    fn from(writing: Writing) -> Self {
        match writing {
            Writing::Chinese | Writing::Japanese => Self::Kept,
            Writing::Spaced | Writing::Korean | Writing::Unspaced => Self::ToAscii,
        }
    }
}

pub fn normalize(text: &str, punctuation: Punctuation) -> Cow<'_, str> {
    if is_plain_ascii(text) {
        return text.into();
    }
    let mut folded = String::with_capacity(text.len());
    let mut push = |c| {
        if c != ' ' || !(folded.is_empty() || folded.ends_with(' ')) {
            folded.push(c);
        }
    };
    for c in text.chars() {
        fold(c, punctuation, &mut push);
    }
    if folded.ends_with(' ') {
        folded.pop();
    }
    match is_nfc_quick(folded.chars()) {
        IsNormalized::Yes => folded.into(),
        _ => folded.nfc().collect(),
    }
}

fn is_plain_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && !(text.starts_with(' ') || text.ends_with(' ') || text.contains("  "))
}

/// NFKC would do more than this, and change the sense of `m²` or `1½`.
fn fold(c: char, punctuation: Punctuation, push: &mut impl FnMut(char)) {
    let to_ascii = punctuation == Punctuation::ToAscii;
    match c {
        ' '..='~' => push(c),
        // These are invisible. The joiners U+200C and U+200D stay: emoji and Persian are spelt with them.
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}' => {}
        _ if c.is_whitespace() || c.is_control() => push(' '),
        'ﬀ'..='ﬆ' => decompose_compatible(c, push),
        '｡' | '。' if to_ascii => push('.'),
        '､' | '、' if to_ascii => push(','),
        // The half-width and full-width forms.
        '！'..='ﾟ' if to_ascii || c.is_alphanumeric() => decompose_compatible(c, push),
        _ if !to_ascii => push(c),
        '￠' | '￡' | '￥' | '￦' => decompose_compatible(c, push),
        '“' | '”' | '„' | '‟' | '«' | '»' => push('"'),
        '‘' | '’' | '‚' | '‛' | '‹' | '›' | '´' => push('\''),
        '\u{2010}'..='\u{2013}' | '\u{2212}' => push('-'),
        // Without the spaces, a dash would join two words like a hyphen.
        '\u{2014}' | '\u{2015}' => " - ".chars().for_each(push),
        '…' => "...".chars().for_each(push),
        _ => push(c),
    }
}

/// Whether it is a Chinese character or a kana, which are written without spaces.
pub fn is_han_or_kana(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::below;

    #[test]
    fn width_unicode_spacing_and_punctuation_get_one_spelling() {
        for (language, text, expected) in [
            ("en", "ＯＫ，　１２３！", "OK, 123!"),
            ("en", "“It’s ﬁne”—really… 1–2", "\"It's fine\" - really... 1-2"),
            ("de", "„Mu\u{308}nchen“\u{a0}«so»", "\"München\" \"so\""),
            ("en", " a\tb\r\nc\u{85}d\u{2028} e\u{200b}f\u{ad}g ", "a b c d efg"),
            ("en", "1½ m² 👍🏽 👩‍💻 ❤️", "1½ m² 👍🏽 👩‍💻 ❤️"),
            ("zh", "“好，吗？”（ＯＫ１）——对……。", "“好，吗？”（OK1）——对……。"),
            ("zh-Hant", "好！　好", "好！ 好"),
            ("CMN", "好，吗？", "好，吗？"),
            ("jpn_Jpan", "はい。", "はい。"),
            ("ja", "ｶﾞｽ。", "ガス。"),
            ("en", "\u{200b} ", ""),
        ] {
            assert_eq!(normalize(text, Punctuation::of(language)), expected);
        }
    }

    #[test]
    fn normalising_twice_changes_nothing_more() {
        let alphabet: Vec<char> =
            "ae  \t\u{301}\u{308}\u{200b}\u{3000}Ａ，。｡ｶﾞ“—…ﬁ好".chars().collect();
        for key in 0..5000 {
            let text: String =
                (0..key % 8).map(|n| alphabet[below(alphabet.len(), key << 8, n)]).collect();
            for punctuation in [Punctuation::ToAscii, Punctuation::Kept] {
                let once = normalize(&text, punctuation);
                assert_eq!(normalize(&once, punctuation), once, "{text:?}");
            }
        }
    }
}
