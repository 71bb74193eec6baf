//! Finds the parts of a message that must survive its translation.

mod digits;
mod found;
mod markup;
mod plain;

use std::ops::Range;

use self::found::Found;
pub(crate) use self::found::{Kind, Span};
use crate::numbers::Numbers;
use crate::pattern::Pattern;
use crate::terms::Terms;

/// Gives the spans of `text` in order. None overlaps another. What is looked for first wins, so a
/// number inside a link belongs to the link.
///
/// `reads` says whether a model can read a character. Words that it cannot read are spans too.
pub(crate) fn find(
    text: &str,
    numbers: &Numbers,
    terms: &Terms,
    patterns: &[Pattern],
    reads: &dyn Fn(char) -> bool,
) -> Vec<Span> {
    let mut found = Found::new(text);
    markup::find(&mut found);
    plain::links(&mut found);
    plain::placeholders(&mut found);
    markup::entities(&mut found);
    plain::emoji(&mut found);
    for pattern in patterns {
        pattern.find(text).for_each(|range| found.cover(range, Kind::Opaque));
    }
    markup::line_marks(&mut found, numbers);
    plain::names(&mut found);
    for (range, term) in terms.find(found.rest()) {
        // The 5 of a term must not be taken out of 5.99.
        if !digits::cuts_number(found.rest(), &range) {
            found.add(range, Kind::Term(term));
        }
    }
    digits::codes(&mut found);
    digits::amounts(&mut found, numbers);
    plain::unreadable(&mut found, reads);
    found.into_spans()
}

/// The stretches of `range` that lie between `spans`, which must lie within it. There is one before
/// each span, and one after the last.
pub(crate) fn gaps(range: Range<usize>, spans: &[Span]) -> impl Iterator<Item = Range<usize>> {
    let starts = [range.start].into_iter().chain(spans.iter().map(|span| span.range.end));
    let ends = spans.iter().map(|span| span.range.start).chain([range.end]);
    starts.zip(ends).map(|(start, end)| start..end)
}

/// The spans that start within `range`.
pub(crate) fn within<'a>(spans: &'a [Span], range: &Range<usize>) -> &'a [Span] {
    let place = |at: usize| spans.partition_point(|span| span.range.start < at);
    &spans[place(range.start)..place(range.end)]
}
