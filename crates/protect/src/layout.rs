//! Finds the stretches of a message that a model translates, one at a time.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::span::{self, Kind, Span};

/// A longer sentence is cut, so that it fits a model even if each byte takes a token.
const MAX_BYTES: usize = 480;
/// A sentence with more spans is cut, so that its search stays small.
const MAX_SPANS: usize = 24;
/// The library is given no more than about this at once, since its time grows faster than its input.
const WINDOW_BYTES: usize = 4096;
/// So much of the text on each side of an emoji says whether it ends a sentence.
const NEAR_BYTES: usize = 100;

pub(crate) struct Layout<'a> {
    pub text: &'a str,
    pub spans: &'a [Span],
    /// The code of the source language.
    pub language: &'a str,
    pub has_ordinal_dot: bool,
}

impl Layout<'_> {
    /// The sentences of each line or block, with the spaces and tags between them.
    pub fn lines(&self) -> Vec<Vec<Range<usize>>> {
        let is_break = |span: &&Span| matches!(span.kind, Kind::Layout | Kind::Block);
        let breaks: Vec<_> = self.spans.iter().filter(is_break).cloned().collect();
        let shadow = self.shadow();
        let lines = span::gaps(0..self.text.len(), &breaks).filter(|line| !line.is_empty());
        let cut = |line: Range<usize>| {
            let mut parts = Vec::new();
            let mut start = line.start;
            for end in self.borders(&shadow, &line) {
                while start < end {
                    let cut = self.cut(&shadow, start..end);
                    parts.push(start..cut);
                    start = cut;
                }
            }
            parts
        };
        lines.map(cut).collect()
    }

    /// The text with spaces for its tags and emoji, and plain words for other spans that could
    /// mislead a search for sentences. Every byte keeps its place.
    fn shadow(&self) -> String {
        let mut shadow = self.text.to_owned();
        for Span { range, kind } in self.spans {
            let stand_in = match kind {
                Kind::Number | Kind::Unit(_) => continue,
                Kind::Open(_) | Kind::Close(_) | Kind::Emoji => " ".repeat(range.len()),
                Kind::Letter(_) => "x".repeat(range.len()),
                _ => format!("X{}", "x".repeat(range.len() - 1)),
            };
            shadow.replace_range(range.clone(), &stand_in);
        }
        shadow
    }

    /// Where each sentence of a line ends.
    fn borders(&self, shadow: &str, line: &Range<usize>) -> Vec<usize> {
        let (mut borders, mut start) = (Vec::new(), line.start);
        while start < line.end {
            let end = shadow.ceil_char_boundary(start + WINDOW_BYTES).min(line.end);
            let found = sentencex::get_sentence_boundaries(self.language, &shadow[start..end]);
            let known = borders.len();
            borders.extend(found.iter().skip(1).map(|sentence| start + sentence.start_byte));
            // The window's end is no border, so its last sentence is looked at again.
            let last = borders[known..].last().filter(|&&last| end < line.end && last > start);
            start = last.copied().unwrap_or(end);
        }
        borders.retain(|&at| !(self.has_ordinal_dot && ends_in_ordinal(&shadow[line.start..at])));

        // In a chat, an emoji often stands where a full stop would.
        for span in span::within(self.spans, line).iter().filter(|span| span.kind == Kind::Emoji) {
            let Range { start, end } = span.range;
            let from = shadow.ceil_char_boundary(start.saturating_sub(NEAR_BYTES)).max(line.start);
            let to = shadow.floor_char_boundary(end + NEAR_BYTES).min(line.end);
            let (before, after) = (&shadow[from..start], &shadow[end..to]);
            let has_words = |text: &str| text.split_whitespace().nth(1).is_some();
            let is_face = self.text[span.range.clone()].is_ascii();
            let is_new = after.trim_start().starts_with(char::is_uppercase);
            if is_new && (is_face || has_words(before) && has_words(after)) {
                borders.push(span.range.end);
            }
        }
        let mut borders: Vec<_> =
            borders.into_iter().map(|at| self.settle(at, line.start)).collect();
        borders.push(line.end);
        borders.sort_unstable();
        borders
    }

    /// Moves a border out of any span, and back before the tags that open what follows it.
    fn settle(&self, mut at: usize, floor: usize) -> usize {
        let mut before = span::within(self.spans, &(floor..at));
        while let Some((last, others)) = before.split_last() {
            let is_opening = matches!(last.kind, Kind::Open(_));
            if last.range.end <= at
                && !(is_opening && self.text[last.range.end..at].trim().is_empty())
            {
                break;
            }
            (at, before) = (last.range.start, others);
        }
        at
    }

    /// Where the first part of a sentence ends: at its end if it is short, or else after a clause, a
    /// word or a character, whichever is the first to be found in the second half of what fits.
    fn cut(&self, shadow: &str, sentence: Range<usize>) -> usize {
        let mut limit = sentence.start + MAX_BYTES;
        for (count, span) in span::within(self.spans, &sentence).iter().enumerate() {
            if span.range.start >= limit {
                break;
            } else if count == MAX_SPANS {
                limit = span.range.start;
            } else if span.kind.is_always_masked() {
                limit += span.range.len().saturating_sub(4);
            }
        }
        if limit >= sentence.end {
            return sentence.end;
        }
        let fits = &shadow[sentence.start..shadow.floor_char_boundary(limit)];
        let after_last = |marks: &[&str]| {
            let ends = marks.iter().filter_map(|mark| Some(fits.rfind(mark)? + mark.len()));
            ends.max().filter(|&end| end > fits.len() / 2)
        };
        let length = after_last(&[". ", "! ", "? ", "; ", "；"])
            .or_else(|| after_last(&[", ", ": ", " - ", "，", "、"]))
            .or_else(|| after_last(&[" "]))
            .or_else(|| fits.grapheme_indices(true).map(|it| it.0).rfind(|&start| start > 0));
        let at = sentence.start + length.unwrap_or(fits.len());
        match span::within(self.spans, &(sentence.start..at)).last() {
            Some(last) if last.range.end > at && last.range.start > sentence.start => {
                last.range.start
            }
            Some(last) => last.range.end.max(at),
            None => at,
        }
    }

    /// The part of a sentence that a model must read, if it has words to translate. Spaces, emoji
    /// and tags at its ends are left out, but for the tags whose partners are within.
    pub fn core(&self, sentence: &Range<usize>) -> Option<Range<usize>> {
        let spans = span::within(self.spans, sentence);
        let gaps: Vec<_> = span::gaps(sentence.clone(), spans).collect();
        let has_letter =
            |range: &Range<usize>| self.text[range.clone()].contains(char::is_alphabetic);
        let is_word = |span: &Span| matches!(span.kind, Kind::Unit(_)) && has_letter(&span.range);
        if !gaps.iter().any(has_letter) && !spans.iter().any(is_word) {
            return None;
        }
        let trimmed = gaps.into_iter().filter_map(|gap| {
            let text = self.text[gap.clone()].trim_start();
            let start = gap.end - text.len();
            (!text.is_empty()).then(|| start..start + text.trim_end().len())
        });
        let solid = spans.iter().filter(|span| !span.kind.is_tag() && span.kind != Kind::Emoji);
        let parts = trimmed.chain(solid.map(|span| span.range.clone()));
        let join = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        let core = parts.reduce(join)?;
        let inner = span::within(spans, &core);
        let has_partner = |span: &&Span| match span.kind {
            Kind::Open(pair) => inner.iter().any(|other| other.kind == Kind::Close(pair)),
            Kind::Close(pair) => inner.iter().any(|other| other.kind == Kind::Open(pair)),
            _ => false,
        };
        Some(spans.iter().filter(has_partner).map(|span| span.range.clone()).fold(core, join))
    }
}

/// Whether text ends as in "am 5." or "am 24.12.", after which a capital starts no sentence.
fn ends_in_ordinal(text: &str) -> bool {
    text.trim_end().strip_suffix('.').is_some_and(|text| {
        let before = text.trim_end_matches(|c: char| c.is_ascii_digit());
        (1..=2).contains(&(text.len() - before.len())) && !before.ends_with([':', ','])
    })
}
