//! The forms that a number, a time, a date or a currency may take in the target language.

mod clock;
mod decimal;
mod spelt;

use std::ops::Range;

use mmt_language::numerals::{self, Numerals, UNITS};
use mmt_spec::Languages;

use self::clock::Time;
use self::decimal::Decimal;
use crate::constraint::{Edges, Form};
use crate::text::{joins, last_word, leading_word, regex};

/// A longer run of digits is no quantity, and has no other form.
const MAX_BYTES: usize = 32;
/// So much of the text on each side of a number tells what kind of number it is.
const NEAR_BYTES: usize = 64;
const SPACES: [char; 2] = [' ', '\u{a0}'];
/// Word processors make a dash of a minus.
pub(crate) const SIGNS: [char; 4] = ['-', '−', '–', '+'];

regex!(LISTED_TIME = r"^(?:[,–-] ?[0-9]{1,2}){0,4}(?:[,–-] ?|,? ?(?:to|or|and|till|until) )"
    r"([0-9]{1,2}(?::[0-9]{2})?) ?");

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Numbers {
    source: Option<&'static Numerals>,
    target: Option<&'static Numerals>,
}

/// The forms of a span, with the usual one first, and those that look like it but are wrong.
#[derive(Default)]
pub(crate) struct Equals {
    pub forms: Vec<Form>,
    pub wrong: Vec<Form>,
}

/// The unit whose code ends `text`, as in "USD 30", and where that code stands.
pub(crate) fn trailing_code(text: &str) -> Option<(char, Range<usize>)> {
    let text = text.trim_end_matches(SPACES);
    let mut codes = UNITS.iter().flat_map(|(sign, codes)| codes.iter().map(|code| (*sign, *code)));
    codes.find_map(|(sign, code)| {
        let before = text.strip_suffix(code).filter(|before| !before.ends_with(joins))?;
        Some((sign, before.len()..text.len()))
    })
}

impl Numbers {
    pub fn new(languages: &Languages) -> Self {
        Self { source: numerals::of(&languages.source), target: numerals::of(&languages.target) }
    }

    pub fn has_ordinal_dot(&self) -> bool {
        self.source.is_some_and(|source| source.has_ordinal_dot)
    }

    pub fn groups_by_spaces(&self) -> bool {
        self.source.is_some_and(|source| source.group_marks[0] == " ")
    }

    pub fn leading_month(&self, text: &str) -> Option<u32> {
        self.source?.months().find(|(_, name)| leading_word(text, name).is_some()).map(|it| it.0)
    }

    /// The unit whose name or code starts `text`, and the length of that. Names count only where
    /// their translations are known, and only those of spaced scripts, which have one meaning.
    pub fn leading_unit(&self, text: &str) -> Option<(char, usize)> {
        let names = self.target.and(self.source).into_iter().flat_map(Numerals::units);
        let names = names.filter(|(_, name)| name.starts_with(joins));
        let codes =
            UNITS.iter().flat_map(|(sign, codes)| codes.iter().map(|&it| (*sign, it.into())));
        names.chain(codes).find_map(|(sign, name)| Some((sign, leading_word(text, &name)?)))
    }

    /// The forms of the unit `sign`, which the source has as `written`.
    pub fn unit(&self, sign: char, written: &str) -> Equals {
        let forms = |sign: char| {
            let codes = UNITS.iter().filter(|it| it.0 == sign).flat_map(|it| it.1);
            let names = self.target.into_iter().flat_map(Numerals::units).filter(|it| it.0 == sign);
            let words = names.map(|it| Form::word(&it.1)).chain(codes.map(|code| Form::word(code)));
            [Form::exact(&sign.to_string(), Edges::Word)]
                .into_iter()
                .chain(words)
                .collect::<Vec<_>>()
        };
        let others =
            UNITS.iter().map(|it| it.0).filter(|&it| it != sign && it != '%' && sign != '%');
        let wrong = others.flat_map(forms).filter(|form| form.text.is_ascii() || !form.may_repeat);
        let mut equals = Equals { forms: forms(sign), wrong: wrong.collect() };
        equals.wrong.iter_mut().for_each(|form| form.may_repeat = false);
        if written.chars().count() > 1 {
            // A pound may be a weight, so a word is best kept a word.
            equals.forms.rotate_left(1);
            equals.forms.push(Form::word(written));
        }
        equals
    }

    /// The forms of the number at `range`. The words around it tell what kind of number it is.
    pub fn equals(&self, text: &str, range: Range<usize>) -> Equals {
        let from = text.ceil_char_boundary(range.start.saturating_sub(NEAR_BYTES));
        let to = text.floor_char_boundary(range.end + NEAR_BYTES);
        let (before, written) = (&text[from..range.start], &text[range.clone()]);
        let after = text[range.end..to].trim_start_matches(SPACES);
        let digits = written.trim_start_matches(SIGNS);
        let own = Form::number(written.into());
        if written.len() > MAX_BYTES {
            return Equals { forms: vec![own], wrong: Vec::new() };
        }
        let is_sign = |c: char| c != '%' && UNITS.iter().any(|unit| unit.0 == c);
        let unit = self.leading_unit(after).map(|it| it.0).or(after.chars().next());
        let is_money = before.trim_end_matches(SPACES).ends_with(is_sign)
            || unit.is_some_and(is_sign)
            || trailing_code(before).is_some();
        let value = match digits.starts_with('.') {
            true => Decimal::read(&format!("0{digits}"), self.source),
            false => Decimal::read(digits, self.source),
        };
        let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit());
        // An order number gains no separators, and loses no zeros.
        let is_label = is_plain && (digits.len() > 2 && digits.starts_with('0'));
        let may_group = !is_plain || is_money || digits.ends_with("00") && digits.len() < 10;
        let value = value.filter(|_| !is_label);
        let mut quantities =
            value.as_ref().map_or(Vec::new(), |it| it.forms(self.target, may_group, is_money));

        if digits != written {
            let signs: &[&str] =
                if written.starts_with('+') { &["+"] } else { &["-", "−", "–", "minus "] };
            let signed = signs
                .iter()
                .flat_map(|sign| quantities.iter().map(move |it| format!("{sign}{it}")));
            return Equals {
                forms: signed.map(Form::number).chain([own]).collect(),
                wrong: Vec::new(),
            };
        }
        if let Some(forms) = value.as_ref().and_then(|value| self.scaled(value, written, after)) {
            return Equals {
                forms: forms.into_iter().map(Form::number).collect(),
                wrong: Vec::new(),
            };
        }

        let is_counted = is_money || unit == Some('%');
        let is_word_before = |word: String| word == last_word(before).to_lowercase();
        let is_listed = self.is_before_time(after);
        let may_be_hour =
            is_listed || self.source.is_some_and(|it| it.before_hour().any(is_word_before));
        let time = Time::read(digits, after, may_be_hour, self.source).filter(|_| !is_counted);
        let [times, wrong] = time.map(|time| time.forms(self.target)).unwrap_or_default();
        let mut small = value.as_ref().and_then(Decimal::small);
        let has_twelve_hours = self.target.is_none_or(|target| target.has_twelve_hours);
        let mut words = Vec::new();
        if time.is_some_and(|time| time.has_suffix) {
            // Without its `pm`, a 7 is another time.
            (quantities, small) = (Vec::new(), None);
        } else {
            quantities.push(written.into());
            quantities.extend(small.filter(|_| digits.len() == 2).map(|it| it.to_string()));
        }
        let is_bare_hour = |hour: &u32| is_listed && time.is_some() && (1..12).contains(hour);
        quantities.extend(small.filter(is_bare_hour).map(|hour| (hour + 12).to_string()));
        let hour = time.and_then(Time::full_hour).filter(|_| has_twelve_hours);
        if let Some(target) = self.target {
            // Many languages have one word for "a" and "one", which can stand only before a noun.
            let fits = |value: u32| value != 1 || after.starts_with(char::is_alphabetic);
            let is_meant = |value: u32| small == Some(value) && fits(value) || hour == Some(value);
            words.extend(target.words().filter(|it| is_meant(it.0)).map(|it| it.1));
            let is_next = |word: String| leading_word(after, &word).is_some();
            if self.source.is_some_and(|source| source.after_month().any(is_next)) {
                words.extend(target.months().filter(|it| small == Some(it.0)).map(|it| it.1));
            }
        }
        let dates = if is_counted { Vec::new() } else { self.dates(before, digits, after) };
        let is_dated = !dates.is_empty() && !is_plain;
        let as_written = is_dated.then(|| written.to_owned());
        let forms =
            as_written.into_iter().chain(quantities).chain(times).chain(dates).map(Form::number);
        Equals {
            forms: forms.chain(words.iter().map(|word| Form::word(word))).collect(),
            wrong: wrong.into_iter().map(Form::number).collect(),
        }
    }

    /// Whether the text `after` a number goes on to a time, as in "7 to 8 pm" and "4, 7 or 9:40".
    fn is_before_time(&self, after: &str) -> bool {
        LISTED_TIME.captures(after).is_some_and(|parts| {
            Time::read(&parts[1], &after[parts[0].len()..], false, self.source).is_some()
        })
    }

    /// The word such as "million" that starts `text`, after its power of ten.
    pub fn leading_scale(&self, text: &str) -> Option<(usize, String)> {
        let text = text[..text.floor_char_boundary(NEAR_BYTES)].trim_start_matches(SPACES);
        let scales = self.source?.scales().filter(|it| leading_word(text, &it.1).is_some());
        scales.max_by_key(|(_, word)| word.len())
    }

    /// The forms of a number before a word such as "million", which not every language counts in.
    fn scaled(&self, value: &Decimal, written: &str, after: &str) -> Option<Vec<String>> {
        let (power, own_word) = self.leading_scale(after)?;
        let Some(target) = self.target else {
            return Some([vec![written.into()], value.forms(None, true, false)].concat());
        };
        // The word belongs to the form: without it, or with a false friend, the value is another.
        let mut scales: Vec<_> = target.scales().collect();
        scales.sort_by_key(|(other, _)| (*other > power, other.abs_diff(power)));
        if !scales.iter().any(|(_, word)| word.eq_ignore_ascii_case(&own_word)) {
            scales.push((power, own_word));
        }
        let mut forms = Vec::new();
        for (other, word) in scales {
            let mut digits = value.shifted(power, other).forms(self.target, true, false);
            digits.extend((other == power).then(|| written.to_owned()));
            let spaces = if word.starts_with(joins) { [" ", ""] } else { ["", " "] };
            forms.extend(
                digits.iter().flat_map(|it| spaces.map(|space| format!("{it}{space}{word}"))),
            );
        }
        forms.extend(value.shifted(power, 0).forms(self.target, true, false));
        Some(forms)
    }

    /// The forms of a date in digits, or of a day beside the name of its month.
    fn dates(&self, before: &str, digits: &str, after: &str) -> Vec<String> {
        let parts: Vec<_> = digits.split(['.', '/', '-']).collect();
        let number = |at: usize| parts[at].parse::<u32>().ok().filter(|_| parts[at].len() <= 2);
        let is_slashed = digits.contains('/');
        let mut readings = Vec::new();
        match parts.len() {
            1 => {
                let after = after.trim_start_matches(['.', ' ']);
                let month = self.leading_month(last_word(before)).or(self.leading_month(after));
                readings.push((number(0), month, None));
            }
            3 if parts[0].len() == 4 => readings.push((number(2), number(1), Some(parts[0]))),
            // Where the point is the decimal mark, 6.1 is no date.
            2 if !is_slashed && self.source.is_none_or(|it| it.decimal_mark == '.') => {}
            2 | 3 => {
                let year = parts.get(2).copied();
                readings.push((number(0), number(1), year));
                // English has both orders, and the text does not say which it means.
                if is_slashed && self.source.is_none_or(|it| it.decimal_mark == '.') {
                    readings.push((number(1), number(0), year));
                }
            }
            _ => {}
        }
        let mut forms = Vec::new();
        for reading in readings {
            let (Some(day @ 1..=31), Some(month @ 1..=12), year) = reading else { continue };
            let other_year = year.and_then(|year| match year.len() {
                2 => Some(format!("20{year}")),
                _ => year.strip_prefix("20").map(String::from),
            });
            for year in [year].into_iter().chain(other_year.as_deref().map(Some)) {
                forms.extend(self.target.into_iter().flat_map(|it| it.dates(day, month, year)));
                let year = year.map_or(String::new(), |year| format!(".{year}"));
                if parts.len() > 2 || self.has_ordinal_dot() || self.target.is_none() {
                    forms.extend([
                        format!("{day:02}.{month:02}{year}"),
                        format!("{day}.{month}{year}"),
                    ]);
                }
            }
        }
        // The name of the month is not part of the span, so it is translated as any word is.
        forms.retain(|form| parts.len() > 1 || !form.contains(char::is_alphabetic));
        forms
    }
}
