//! A number as its digits, with no rounding, and the ways to write it.

use mmt_language::numerals::Numerals;

#[derive(Clone)]
pub(super) struct Decimal {
    pub whole: String,
    pub fraction: String,
}

impl Decimal {
    /// Reads digits with separators. Only `1,234` and `1.234` depend on the language, and in an
    /// unknown one they have no value.
    pub fn read(text: &str, language: Option<&Numerals>) -> Option<Self> {
        let groups: Vec<_> = text.split(|c: char| !c.is_ascii_digit()).collect();
        let marks: Vec<_> = text.chars().filter(|c| !c.is_ascii_digit()).collect();
        if marks.iter().any(|mark| ":/-h".contains(*mark)) {
            return None;
        }
        let has_fraction = match (&marks[..], &groups[..]) {
            ([mark @ ('.' | ',')], [whole, last]) => {
                let may_group = last.len() == 3 && whole.len() <= 3 && !whole.starts_with('0');
                !may_group || language?.decimal_mark == *mark
            }
            ([first, .., last @ ('.' | ',')], _) => first != last,
            _ => false,
        };
        let (whole, fraction) = groups.split_at(groups.len() - usize::from(has_fraction));
        // India groups by two before the last three.
        let is_grouped = whole.len() == 1
            || whole[whole.len() - 1].len() == 3
                && whole.iter().all(|group| group.len() <= 3)
                && whole[1..].iter().all(|group| group.len() >= 2);
        is_grouped.then(|| Self { whole: whole.concat(), fraction: fraction.concat() })
    }

    /// Its value, if that is a small whole number.
    pub fn small(&self) -> Option<u32> {
        self.whole.parse().ok().filter(|_| self.fraction.bytes().all(|digit| digit == b'0'))
    }

    /// Itself times ten to the power of `up - down`.
    pub fn shifted(&self, up: usize, down: usize) -> Self {
        let digits = ["0".repeat(down), self.whole.clone(), self.fraction.clone(), "0".repeat(up)];
        let digits = digits.concat();
        let (whole, fraction) = digits.split_at(self.whole.len() + up);
        let whole = format!("{:0>1}", whole.trim_start_matches('0'));
        Self { whole, fraction: fraction.trim_end_matches('0').into() }
    }

    /// The ways to write it in a language, the usual one first. Money may gain or lose zero cents.
    pub fn forms(
        &self,
        language: Option<&Numerals>,
        may_group: bool,
        is_money: bool,
    ) -> Vec<String> {
        let mut fractions = vec![self.fraction.clone()];
        let trimmed = self.fraction.trim_end_matches('0');
        if is_money || trimmed.is_empty() {
            fractions.push(trimmed.into());
        }
        if is_money {
            fractions.push(format!("{trimmed:0<2}"));
        }
        let habits: Vec<(char, &[&str])> = match language {
            Some(language) => vec![(language.decimal_mark, language.group_marks)],
            None => vec![('.', &[",", " ", "\u{a0}"]), (',', &[".", " ", "\u{a0}"])],
        };
        let mut forms = Vec::new();
        for (point, marks) in habits {
            for mark in marks.iter().filter(|_| may_group).chain(&[""]) {
                let groups = self.whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
                let whole = groups.collect::<Vec<_>>().join(mark);
                forms.extend(fractions.iter().map(|fraction| match fraction.is_empty() {
                    true => whole.clone(),
                    false => format!("{whole}{point}{fraction}"),
                }));
            }
        }
        forms
    }
}
