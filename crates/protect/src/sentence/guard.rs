//! Says what a translation may not add, so that each span of a message comes out only once.

use std::collections::BTreeSet;

use crate::constraint::{Edges, Form};
use crate::span::{Kind, Span};
use crate::text::joins;

/// Spans and markup are made of these, and plain translations have no need of them.
const SIGNS: &[u8] = b"#@<>{}[]*_`~|\\^";
/// The first byte of nearly all emoji.
const EMOJI: u8 = 0xf0;
/// No more of a message's spans than this are looked for by their text.
const MAX_BANNED: usize = 64;
/// No model writes a longer span by chance.
const MAX_BANNED_BYTES: usize = 256;

/// What holds for all sentences of a message. It forbids nothing in one without spans.
#[derive(Debug, Default)]
pub(crate) struct Guard {
    reserved: Vec<u8>,
    /// The spans that no reserved byte keeps a model from writing again.
    banned: BTreeSet<String>,
}

impl Guard {
    pub fn new(text: &str, spans: &[Span]) -> Self {
        let mut guard = Self::default();
        let is_kept =
            |it: &&Span| !matches!(it.kind, Kind::Layout | Kind::Letter(_) | Kind::Term(_));
        let spans: Vec<_> =
            spans.iter().filter(is_kept).map(|it| (&it.kind, &text[it.range.clone()])).collect();
        if !spans.is_empty() {
            guard.reserved.extend(SIGNS.iter().chain([&EMOJI]));
        }
        let is_digit = |c: char| c.is_ascii_digit();
        if spans.iter().any(|(kind, text)| {
            matches!(kind, Kind::Number | Kind::Code) && text.contains(is_digit)
        }) {
            guard.reserved.extend(b'0'..=b'9');
        }
        // A bare & is an error in XML.
        if spans.iter().any(|(_, text)| text.starts_with(['<', '&']) && text.ends_with(['>', ';']))
        {
            guard.reserved.push(b'&');
        }
        let banned = spans.iter().filter(|(kind, text)| {
            !matches!(kind, Kind::Number | Kind::Unit(_))
                && text.len() <= MAX_BANNED_BYTES
                && !text.bytes().any(|byte| guard.reserved.contains(&byte))
        });
        guard.banned = banned.take(MAX_BANNED).map(|(_, text)| text.to_string()).collect();
        guard
    }

    pub fn has_number(&self) -> bool {
        self.reserved.contains(&b'0')
    }

    /// The bytes that only a span may have, in a sentence whose own `words` are these.
    pub fn reserved(&self, words: &str) -> Vec<u8> {
        self.reserved.iter().copied().filter(|byte| !words.as_bytes().contains(byte)).collect()
    }

    /// The texts that a translation may not have, where the model reads `shown`.
    pub fn banned(&self, shown: &str) -> impl Iterator<Item = Form> {
        let banned = self.banned.iter().filter(move |text| !shown.contains(*text));
        let edges = |text: &str| if text.starts_with(joins) { Edges::Word } else { Edges::Stem };
        banned.map(move |text| Form::exact(text, edges(text)))
    }
}
