//! The spans that have been found so far, and the text that they leave.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::Regex;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Span {
    pub range: Range<usize>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A line break, a list mark or the like. No sentence runs across it.
    Layout,
    /// Markup that no sentence runs across, such as `<p>` or a block of code.
    Block,
    /// The start of inline markup. Its end has the same number.
    Open(usize),
    Close(usize),
    /// A link, an address or a name, which any text that touched it would change.
    Link,
    /// Anything else that a model has no need to read.
    Opaque,
    Emoji,
    /// A short code that a model may read and copy.
    Code,
    Number,
    /// A currency or a percent sign, or a word for this one.
    Unit(char),
    /// A glossary's term, with its translation.
    Term(String),
    /// Another way to write this character within a word, such as `&uuml;`. It need not survive.
    Letter(char),
}

impl Kind {
    pub fn is_tag(&self) -> bool {
        matches!(self, Self::Open(_) | Self::Close(_))
    }

    /// Whether a model never gets to read it.
    pub fn is_always_masked(&self) -> bool {
        self.is_tag() || matches!(self, Self::Link | Self::Opaque | Self::Emoji)
    }
}

pub(super) struct Found<'a> {
    pub text: &'a str,
    rest: String,
    /// By their starts.
    spans: BTreeMap<usize, Span>,
}

impl<'a> Found<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text.into(), spans: BTreeMap::new() }
    }

    /// The text with a line break for each byte of a span, so that nothing is found there again.
    pub fn rest(&self) -> &str {
        &self.rest
    }

    pub fn matches(&self, regex: &Regex) -> Vec<Range<usize>> {
        regex.find_iter(&self.rest).map(|found| found.range()).collect()
    }

    pub fn is_free(&self, range: &Range<usize>) -> bool {
        self.spans.range(..range.end).next_back().is_none_or(|(_, it)| it.range.end <= range.start)
    }

    /// Adds a span, unless it overlaps one.
    pub fn add(&mut self, range: Range<usize>, kind: Kind) {
        if !range.is_empty() && self.is_free(&range) {
            self.rest.replace_range(range.clone(), &"\n".repeat(range.len()));
            self.spans.insert(range.start, Span { range, kind });
        }
    }

    /// Adds a span that takes in all that it overlaps. Within a span, it changes nothing.
    pub fn cover(&mut self, mut range: Range<usize>, kind: Kind) {
        let before = self.spans.range(..range.end).rev().map(|(_, span)| span.range.clone());
        let overlapped: Vec<_> = before.take_while(|other| other.end > range.start).collect();
        if overlapped.iter().any(|other| other.start <= range.start && range.end <= other.end) {
            return;
        }
        for other in overlapped {
            self.spans.remove(&other.start);
            range = range.start.min(other.start)..range.end.max(other.end);
        }
        self.add(range, kind);
    }

    pub fn into_spans(self) -> Vec<Span> {
        self.spans.into_values().collect()
    }
}
