//! The ways to write a time of day.

use mmt_language::numerals::Numerals;

use crate::text::leading_word;

const BEFORE_NOON: [&str; 2] = ["am", "a.m"];
const AFTER_NOON: [&str; 2] = ["pm", "p.m"];

#[derive(Clone, Copy)]
pub(super) struct Time {
    hour: u32,
    minute: u32,
    /// Whether the hour is of 24. Otherwise it may as well mean twelve hours later.
    is_certain: bool,
    /// Whether the source says `am` or `pm`.
    pub has_suffix: bool,
}

impl Time {
    /// Reads `digits` as a time, where its shape or the text `after` it says that it is one.
    /// `may_be_hour` says that the text before it does.
    pub fn read(
        digits: &str,
        after: &str,
        may_be_hour: bool,
        language: Option<&Numerals>,
    ) -> Option<Self> {
        let is_next = |word: &str| leading_word(after, word).is_some();
        // German "am" follows many a number, and so a language of 24 hours has no such suffix.
        let is_am = BEFORE_NOON.into_iter().any(is_next)
            && language.is_none_or(|language| language.has_twelve_hours);
        let is_pm = AFTER_NOON.into_iter().any(is_next);
        let is_hour = language.is_some_and(|it| it.after_hour().any(|word| is_next(&word)));
        let (hour, minute) = match digits.split_once([':', '.', 'h']) {
            Some(parts) => parts,
            None if digits.len() > 2 && (is_am || is_pm) => {
                digits.split_at_checked(digits.len() - 2)?
            }
            None => (digits, "00"),
        };
        let is_padded = hour.len() == 2 && hour.starts_with('0');
        let is_time = digits.contains([':', 'h']) || is_am || is_pm || is_hour;
        let (hour, minute) =
            (hour.parse().ok()?, minute.parse().ok().filter(|_| minute.len() == 2)?);
        if hour > 24 || minute > 59 || !(is_time || may_be_hour && hour <= 12) {
            return None;
        }
        let has_suffix = (is_am || is_pm) && (1..=12).contains(&hour);
        let hour = if has_suffix { hour % 12 + 12 * u32::from(is_pm) } else { hour };
        let is_certain = has_suffix || is_padded || !(1..=12).contains(&hour);
        Some(Self { hour, minute, is_certain, has_suffix })
    }

    /// The hour of a clock face, if it is a full one.
    pub fn full_hour(self) -> Option<u32> {
        (self.minute == 0).then_some((self.hour + 11) % 12 + 1)
    }

    fn digits(self, hour: u32, language: Option<&Numerals>) -> Vec<String> {
        let minute = self.minute;
        let mut forms = Vec::from_iter((minute == 0).then(|| hour.to_string()));
        let words = language.into_iter().flat_map(Numerals::after_hour);
        let words = words.flat_map(|word| [format!(" {word} "), format!("{word} "), word]);
        for mark in [":".into(), ".".into(), "h".into()].into_iter().chain(words) {
            forms.extend([
                format!("{hour}{mark}{minute:02}"),
                format!("{hour:02}{mark}{minute:02}"),
            ]);
        }
        forms
    }

    /// Gives its forms in a language, and those that would put it in the wrong half of the day.
    pub fn forms(self, language: Option<&Numerals>) -> [Vec<String>; 2] {
        let face = self.digits((self.hour + 11) % 12 + 1, language);
        let with = |suffixes: &[String]| -> Vec<String> {
            let each =
                face.iter().take(4).flat_map(|time| suffixes.iter().map(move |it| (time, it)));
            each.flat_map(|(time, it)| [format!("{time} {it}"), format!("{time}{it}")]).collect()
        };
        let [am, pm] = [BEFORE_NOON, AFTER_NOON].map(|it| with(&it.map(String::from)));
        let has_twelve_hours = language.is_none_or(|language| language.has_twelve_hours);
        let mut forms = self.digits(self.hour, language);
        if !self.is_certain {
            // A bare 21 would not be known for an hour.
            let later = self.digits(self.hour + 12, language);
            forms.extend(later.into_iter().filter(|it| it.len() > 2));
            let words = language.into_iter().flat_map(Numerals::after_hour);
            let words = words.filter(|_| self.minute == 0);
            forms.extend(words.map(|word| format!("{} {word}", self.hour + 12)));
            return [[forms, am, pm].concat(), Vec::new()];
        }
        let (right, wrong) = if (12..24).contains(&self.hour) { (pm, am) } else { (am, pm) };
        forms.extend(right);
        if let Some(language) = language.filter(|_| self.hour > 12) {
            let words: Vec<_> =
                language.after_hour().map(|word| word + " ").chain([String::new()]).collect();
            let late = language
                .after_noon()
                .flat_map(|it| words.iter().map(move |word| format!("{word}{it}")));
            forms.extend(with(&late.collect::<Vec<_>>()));
        }
        if has_twelve_hours {
            forms.extend(face);
        }
        [forms, if has_twelve_hours { wrong } else { Vec::new() }]
    }
}
