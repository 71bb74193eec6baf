//! Finds codes, and numbers with their signs and units.

use std::ops::Range;

use super::found::{Found, Kind};
use crate::numbers::{Numbers, SIGNS, trailing_code};
use crate::text::{regex, stands_alone};

/// In capitals after a number, these are still no part of a code.
const NUMBER_ENDINGS: &str = "am pm st nd rd th x k h uhr eur euro usd gbp";

regex!(DIGIT_GROUPS = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4}){3,7}(?: [0-9]{1,3})?"
    r"|\+[0-9]{1,3}(?:[ ./-]?(?:\([0-9]{1,4}\)|[0-9]{2,})|[ -][0-9]){2,}|\+[0-9]{7,}"
    r"|\([0-9]{3,5}\) ?[0-9]{3,}(?:[ -][0-9]{2,})*|0[0-9]{1,4}(?:[ /-][0-9]{3,})(?:[ -][0-9]{2,})*"
    r"|[0-9]{3,4}(?: [0-9]{3,4}){1,} [0-9]{4}|[0-9]+(?:-[0-9]+){2,}|[0-9]{5,}-[0-9]+"
    r"|[0-9]{3}-[0-9]{4,}|[-−]\p{Sc}[0-9]+(?:[.,][0-9]+)*|[\d&&[^0-9]]+(?:[.,:][\d&&[^0-9]]+)*");
regex!(ISO_DATE = r"^[0-9]{4}-[01][0-9]-[0-3][0-9]$");
regex!(CODE = r"[A-Za-z0-9]+(?:[_-]+[A-Za-z0-9]+|\.[0-9]+)*");
regex!(CODE_PART = r"[A-Za-z0-9_]+(?:\.[0-9]+)*");
regex!(NUMBER = r"[0-9]{4}-[01][0-9]-[0-3][0-9]|[0-9]{1,2}h[0-5][0-9](?-u:\b)"
    r"|[0-9]{1,3}(?:[\u{a0}\u{202f}][0-9]{3}|(?: [0-9]{3}){0,4} 000)+(?:,[0-9]+)?(?-u:\b)"
    r"|[0-9]+(?:[.,:/][0-9]+|['’][0-9]{3})*");
regex!(SPACED_NUMBER = r"(?-u:\b)[0-9]{1,3}(?: [0-9]{3})+(?:,[0-9]+)?(?-u:\b)");
regex!(UNIT = r"[\p{Sc}%]");
regex!(
    /// Tokenizers make plain digits of these, so that m² comes out as m2 and 10² as 102.
    SMALL_DIGITS = r"(?:[0-9]+(?:[.,][0-9]+)*|[A-Za-z]*)\p{No}+|[\u{3380}-\u{33df}]");
regex!(
    /// The currencies that have no sign of their own among the units.
    CURRENCY_CODE = r"(?-u:\b)(?:AED|ARS|AUD|BGN|BRL|CAD|CHF|CZK|DKK|HKD|HUF|IDR|ILS|INR|KRW|MXN|MYR"
    r"|NOK|NZD|PLN|RMB|RUB|SAR|SEK|SGD|THB|TWD|UAH|VND|ZAR)(?-u:\b)");

/// Whether a number runs through either end of `range`.
pub(super) fn cuts_number(text: &str, range: &Range<usize>) -> bool {
    let joined = |at: Option<usize>| {
        let three = at.and_then(|at| text.as_bytes().get(at..at + 3));
        matches!(three, Some([b'0'..=b'9', b'.' | b',' | b':', b'0'..=b'9']))
    };
    joined(range.start.checked_sub(2)) || joined(range.end.checked_sub(1))
}

pub(super) fn codes(found: &mut Found) {
    for mut range in found.matches(&SMALL_DIGITS) {
        // More letters than a unit has are a word, which has a footnote.
        let letters = found.text[range.clone()].bytes().take_while(u8::is_ascii_alphabetic).count();
        let is_word = letters > 2 || found.text[..range.start].ends_with(char::is_alphabetic);
        range.start += if is_word { letters } else { 0 };
        found.add(range, Kind::Opaque);
    }
    let add = |found: &mut Found, regex: &regex::Regex, is_code: fn(&str) -> bool| {
        for range in found.matches(regex) {
            let text = found.rest();
            if is_code(&text[range.clone()])
                && stands_alone(text, &range)
                && !cuts_number(text, &range)
            {
                found.add(range, Kind::Code);
            }
        }
    };
    add(found, &CODE, |it| {
        let starts_with_letter = it.starts_with(|c: char| c.is_ascii_uppercase());
        it.contains('-')
            && it.contains(|c: char| c.is_ascii_digit())
            && it.contains(char::is_uppercase)
            && !it.contains(char::is_lowercase)
            && (starts_with_letter || it.matches('-').count() > 1)
    });
    add(found, &DIGIT_GROUPS, |it| !ISO_DATE.is_match(it));
    add(found, &CODE_PART, is_code);
}

/// Whether a word is an identifier, and not a plain word or a number with an ending.
fn is_code(word: &str) -> bool {
    let ending = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if word.trim_matches('_').contains('_') {
        true
    } else if ending.contains(|c: char| c.is_ascii_digit()) {
        NUMBER.find(word).is_none_or(|number| number.len() < word.len())
    } else {
        let is_listed = NUMBER_ENDINGS.split(' ').any(|it| it.eq_ignore_ascii_case(ending));
        let is_seat = matches!(ending, "a" | "b" | "c" | "f");
        ending != word && !is_listed && (is_seat || ending.contains(char::is_uppercase))
    }
}

/// Finds numbers with their signs, and the currencies and percent signs that belong to them.
pub(super) fn amounts(found: &mut Found, numbers: &Numbers) {
    for range in found.matches(&CURRENCY_CODE) {
        let (text, is_digit) = (found.rest(), |c: char| c.is_ascii_digit());
        let follows = text[..range.start].trim_end_matches([' ', '\u{a0}']).ends_with(is_digit);
        let precedes = text[range.end..].trim_start_matches([' ', '\u{a0}']).starts_with(is_digit);
        if follows || precedes {
            found.add(range, Kind::Code);
        }
    }
    let spaced = numbers.groups_by_spaces().then_some(&SPACED_NUMBER);
    for regex in spaced.into_iter().chain([&NUMBER]) {
        for mut range in found.matches(regex) {
            // Without its point, $.50 is a hundred times as much.
            if let Some(before) = found.rest()[..range.start].strip_suffix('.')
                && before.chars().next_back().is_none_or(|c| " (-$€£".contains(c))
                && found.text[range.clone()].bytes().all(|byte| byte.is_ascii_digit())
            {
                range.start = before.len();
            }
            let before = &found.text[..range.start];
            if let Some(before) = before.strip_suffix(SIGNS)
                && (before.is_empty() || before.ends_with([' ', '(']))
                && !before.trim_end().ends_with(|c: char| c.is_ascii_digit())
                && found.is_free(&(before.len()..range.end))
            {
                range.start = before.len();
            }
            if let Some((unit, code)) = trailing_code(&found.rest()[..range.start]) {
                found.add(code, Kind::Unit(unit));
            }
            let after = found.rest()[range.end..].trim_start_matches([' ', '\u{a0}']);
            let start = found.text.len() - after.len();
            if let Some((unit, length)) = numbers.leading_unit(after) {
                found.add(start..start + length, Kind::Unit(unit));
            }
            found.add(range, Kind::Number);
        }
    }
    for range in found.matches(&UNIT) {
        let sign = found.text[range.clone()].chars().next().expect("a match is a character");
        found.add(range, Kind::Unit(sign));
    }
}
