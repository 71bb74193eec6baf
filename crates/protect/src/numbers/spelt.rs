//! The digits that a translation may write for the numbers that its source has in words.

use super::Numbers;
use super::clock::Time;
use crate::constraint::Form;
use crate::text::{joins, leading_word};

impl Numbers {
    /// The value of each number word and month in `text`.
    fn values(&self, text: &str) -> Vec<u32> {
        let Some(source) = self.source else { return Vec::new() };
        let words: Vec<_> = source.words().chain(source.months()).collect();
        let mut values = Vec::new();
        for (at, first) in text.char_indices().filter(|it| it.1.is_alphabetic()) {
            if !(joins(first) && text[..at].ends_with(joins)) {
                let initial = text.as_bytes()[at];
                let same =
                    words.iter().filter(|it| it.1.as_bytes()[0].eq_ignore_ascii_case(&initial));
                let found = same.filter(|it| leading_word(&text[at..], &it.1).is_some());
                values.extend(found.map(|it| it.0).max());
            }
        }
        values
    }

    /// For each number word and month in `text`, the digits that a translation may write for it.
    pub fn spelt(&self, text: &str) -> impl Iterator<Item = Vec<Form>> + use<> {
        let (values, target) = (self.values(text), self.target);
        (0..values.len()).map(move |at| {
            // "Twenty five" is 25, and "seven thirty" is 7:30.
            let (value, next) = (values[at], values.get(at + 1).copied().unwrap_or(0));
            let mut forms = vec![value.to_string(), format!("{value},00"), format!("{value}.00")];
            forms.extend((value >= 20 && next < 10).then(|| (value + next).to_string()));
            for minute in [0].into_iter().chain((next > 0).then_some(next)) {
                let time = Time::read(&format!("{value}:{minute:02}"), "", false, None);
                forms.extend(time.into_iter().flat_map(|time| time.forms(target)).flatten());
            }
            // So are "half past seven" and German "halb acht", which may be in the evening too.
            for hour in [value, value + 12].into_iter().filter(|_| (1..=12).contains(&value)) {
                let near = [(hour - 1, 30), (hour - 1, 45), (hour, 15), (hour, 30)];
                for mark in [':', '.'] {
                    forms.extend(near.map(|(hour, minute)| format!("{hour}{mark}{minute}")));
                }
            }
            forms.into_iter().map(Form::number).collect()
        })
    }

    /// Whether `text` may spell a number that [`Numbers::spelt`] does not work out: one of several
    /// words, as "two hundred" is, a compound such as "fünfundzwanzig", or any in an unknown language.
    pub fn may_spell_unknown(&self, text: &str) -> bool {
        let Some(source) = self.source else { return true };
        let text = text.to_lowercase();
        let tens = source.words().filter(|it| it.0 >= 20).map(|it| it.1);
        // Many a word has the letters of `k` or `bn`.
        let scales = source.scales().map(|it| it.1.to_lowercase()).filter(|word| word.len() > 2);
        tens.chain(scales).any(|word| text.contains(word.trim_end_matches('*')))
            || self.values(&text).into_iter().filter(|&value| value > 1).count() > 1
    }
}
