//! Counts how many spans of a source are in a translation, however that was made.

use std::{iter::Sum, ops::Add};

use serde::{Deserialize, Serialize};

use crate::constraint::{Forms, Items, Matching};
use crate::numbers::Numbers;
use crate::sentence::equals;
use crate::span::{Kind, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survival {
    pub spans: usize,
    /// Those that came out unchanged, or in an equal form.
    pub kept: usize,
}

impl Survival {
    pub(crate) fn count(source: &str, spans: &[Span], numbers: &Numbers, output: &str) -> Self {
        let counts = |span: &&Span| !matches!(span.kind, Kind::Layout | Kind::Letter(_));
        let spans: Vec<_> = spans.iter().filter(counts).collect();
        let count = |spans: &[&Span]| {
            let forms = spans.iter().enumerate().flat_map(|(at, span)| {
                let equals = equals(source, span, numbers);
                let wrong = equals.wrong.into_iter().map(|form| (form, 0));
                equals.forms.into_iter().map(move |form| (form, 1 << at)).chain(wrong)
            });
            let mut matching = Matching::default();
            for (_, _, items) in Forms::new(forms).scan(output.as_bytes()) {
                matching.add(items);
            }
            Self { spans: spans.len(), kept: matching.taken.count_ones() as usize }
        };
        spans.chunks(Items::BITS as usize).map(count).sum()
    }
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
