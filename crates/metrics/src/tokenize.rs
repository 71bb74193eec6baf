//! How BLEU and TER split text into words. Every oddity here is needed to equal sacreBLEU.

use std::collections::HashMap;

use mmt_spec::BleuTokenizer;

use crate::TerOptions;

/// Python's whitespace, which takes in four separators that Unicode's does not.
pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

/// The text with spaces between its [`words`].
pub(crate) fn for_bleu(text: &str, tokenizer: BleuTokenizer) -> String {
    let text = text.trim_end_matches(is_space);
    match tokenizer {
        BleuTokenizer::Mteval13a => {
            let text = unescape(&text.replace("<skipped>", "").replace("-\n", ""));
            split_number_marks(&isolate(&format!(" {text} "), is_symbol))
        }
        BleuTokenizer::Zh => {
            let text = text.trim_start_matches(is_space);
            split_number_marks(&isolate(text, |c| is_symbol(c) || is_chinese_to_bleu(c)))
        }
        BleuTokenizer::Char => isolate(text, |_| true),
        BleuTokenizer::None => text.into(),
    }
}

/// The text with spaces between its [`words`].
pub(crate) fn for_ter(text: &str, options: TerOptions) -> String {
    let text = text.trim_end_matches(is_space);
    let text = if options.by_character { &isolate(text, |_| true) } else { text };
    let mut text = if options.case_sensitive { text.into() } else { text.to_lowercase() };
    if options.normalized {
        text = unescape(&text.replace("\n-", "").replace('\n', " "));
        text = split_number_marks(&isolate(&format!(" {text} "), is_symbol).replace("'s ", " 's "));
        if options.asian {
            text = isolate(&text, is_asian_to_ter);
        }
    }
    text
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// Each text's words as numbers, which are equal where the words are.
pub(crate) fn numbered(texts: &[String]) -> impl Iterator<Item = Vec<u32>> {
    let mut numbers = HashMap::with_capacity(64);
    texts.iter().map(move |text| {
        let number = |word| {
            let next = numbers.len() as u32;
            *numbers.entry(word).or_insert(next)
        };
        words(text).map(number).collect()
    })
}

/// One entity after another, so `&amp;lt;` becomes `<`.
fn unescape(text: &str) -> String {
    text.replace("&quot;", "\"").replace("&amp;", "&").replace("&lt;", "<").replace("&gt;", ">")
}

/// Puts spaces around the characters that are words by themselves.
fn isolate(text: &str, stands_alone: impl Fn(char) -> bool) -> String {
    let mut spaced = String::with_capacity(2 * text.len());
    for c in text.chars() {
        if stands_alone(c) {
            spaced.extend([' ', c, ' ']);
        } else {
            spaced.push(c);
        }
    }
    spaced
}

fn is_symbol(c: char) -> bool {
    c.is_ascii_punctuation() && !matches!(c, '\'' | ',' | '-' | '.')
}

/// Splits off full stops and commas that are not inside a number, and a dash after a digit.
fn split_number_marks(text: &str) -> String {
    let (is_digit, is_mark) = (|c: char| c.is_ascii_digit(), |c| matches!(c, '.' | ','));
    let text = space_pairs(text, |a, b| (is_mark(b) && !is_digit(a)).then_some([a, ' ', b, ' ']));
    let text = space_pairs(&text, |a, b| (is_mark(a) && !is_digit(b)).then_some([' ', a, ' ', b]));
    space_pairs(&text, |a, b| (b == '-' && is_digit(a)).then_some([a, ' ', b, ' ']))
}

/// Rewrites pairs of neighbours. They do not overlap, which shows in runs such as `..5`.
fn space_pairs(text: &str, rule: impl Fn(char, char) -> Option<[char; 4]>) -> String {
    let mut spaced = String::with_capacity(2 * text.len());
    let mut characters = text.chars().peekable();
    while let Some(first) = characters.next() {
        match characters.peek().and_then(|&second| rule(first, second)) {
            Some(pair) => {
                spaced.extend(pair);
                characters.next();
            }
            None => spaced.push(first),
        }
    }
    spaced
}

/// sacreBLEU means CJK Extension B by its first range, but in effect names these symbols.
fn is_chinese_to_bleu(c: char) -> bool {
    matches!(u32::from(c),
        0x2001..=0x2a6d | 0x2e80..=0x2fdf | 0x2ff0..=0x303f | 0x3100..=0x312f | 0x31a0..=0x31ef
        | 0x3200..=0x4db5 | 0x4e00..=0x9fbb | 0xf900..=0xfa2d | 0xfa30..=0xfa6a | 0xfa70..=0xfad9
        | 0xfe10..=0xfe1f | 0xfe30..=0xfe4f | 0xff00..=0xffef)
}

/// Ideographs and punctuation. Kana stay joined.
fn is_asian_to_ter(c: char) -> bool {
    "、。・．，？：；！＂（）".contains(c)
        || matches!(u32::from(c),
            0x2e80..=0x2eff | 0x3008..=0x3011 | 0x3014..=0x301f | 0x31c0..=0x31ef | 0x3200..=0x4dbf
            | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0xfe30..=0xfe4f | 0xff61..=0xff65)
}
