//! Counts how many spans of a source are in a translation, however that was made.

use std::collections::BTreeMap;
use std::{iter::Sum, ops::Add};

use serde::{Deserialize, Serialize};

use crate::constraint::{Forms, Items, Matching};
use crate::numbers::Numbers;
use crate::sentence::equals;
use crate::span::{Kind, Span};

/// So many spans are looked for at once. The other items are for numbers in words.
const SPANS_AT_ONCE: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survival {
    pub spans: usize,
    /// Those that came out unchanged, or in an equal form, and only once.
    pub kept: usize,
}

impl Survival {
    pub(crate) fn count(source: &str, spans: &[Span], numbers: &Numbers, output: &str) -> Self {
        let counts = |span: &&Span| !matches!(span.kind, Kind::Layout | Kind::Letter(_));
        let spans: Vec<_> = spans.iter().filter(counts).collect();
        let count = |spans: &[&Span]| {
            let own = spans.iter().enumerate().flat_map(|(at, span)| {
                let equals = equals(source, span, numbers);
                let wrong = equals.wrong.into_iter().map(|form| (form, 0));
                equals.forms.into_iter().map(move |form| (form, 1 << at)).chain(wrong)
            });
            let spelt = (SPANS_AT_ONCE..Items::BITS as usize).zip(numbers.spelt(source));
            let spelt =
                spelt.flat_map(|(at, forms)| forms.into_iter().map(move |it| (it, 1 << at)));
            let (forms, required) = (Forms::new(own.chain(spelt)), (1 << spans.len()) - 1);
            let (met, surplus) = read(&forms, required, output);
            // The source has a surplus too, where a span's text also stands elsewhere in it.
            let (allowed, mut doubled) = (read(&forms, required, source).1, Matching::default());
            for (items, count) in surplus {
                let allowed = allowed.iter().filter(|it| *it.0 & items != 0).map(|it| *it.1);
                if count > allowed.sum::<usize>() {
                    doubled.add(items & met);
                }
            }
            Self { spans: spans.len(), kept: (met & !doubled.taken).count_ones() as usize }
        };
        spans.chunks(SPANS_AT_ONCE).map(count).sum()
    }
}

/// The `required` items that `text` has, and how many forms too many it has for each set of items.
fn read(forms: &Forms, required: Items, text: &str) -> (Items, BTreeMap<Items, usize>) {
    let (mut met, mut explained) = (Matching::default(), Matching::default());
    let mut surplus = BTreeMap::new();
    for (_, form, items) in forms.scan(text.as_bytes()) {
        met.add(items & required);
        if !form.may_repeat && !explained.add(items) {
            *surplus.entry(items).or_default() += 1;
        }
    }
    (met.taken, surplus)
}

impl Add for Survival {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { spans: self.spans + other.spans, kept: self.kept + other.kept }
    }
}

impl Sum for Survival {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
