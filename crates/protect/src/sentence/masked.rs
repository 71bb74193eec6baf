//! Puts a masked span back into a translation, with the spaces that it needs.

use crate::span::{Kind, Span};
use crate::text::joins;

/// What may stand between a link and the next space without becoming a part of the link.
const AFTER_LINK: &str = ".,;:!?)\"'“”’»…。，！？、；：）";
const BEFORE_LINK: &str = "(\"'„“‘«：，。（";

#[derive(Clone, Debug)]
pub(super) struct Masked {
    text: String,
    kind: Kind,
    /// Whether a word touched it in the source, on its left and on its right.
    touches: [bool; 2],
    /// Whether a space did.
    is_spaced: [bool; 2],
}

impl Masked {
    /// `text` is what the translation must have for `span` of the `source`.
    pub fn new(source: &str, span: &Span, text: &str) -> Self {
        let (before, after) = (&source[..span.range.start], &source[span.range.end..]);
        Self {
            text: text.into(),
            kind: span.kind.clone(),
            touches: [before.ends_with(joins), after.starts_with(joins)],
            is_spaced: [before.ends_with(' '), after.starts_with(' ')],
        }
    }

    fn is_fragile(&self) -> bool {
        matches!(self.kind, Kind::Link | Kind::Code | Kind::Number)
    }

    /// Markdown's delimiters, unlike tags, mean nothing with the wrong neighbours.
    fn is_delimiter(&self) -> bool {
        self.kind.is_tag() && !self.text.starts_with('<')
    }
}

/// Joins plain `texts` and the spans between them. There is one more text than there are spans.
pub(super) fn join(texts: &[String], spans: &[&Masked]) -> String {
    let mut joined = String::new();
    // A space that stood inside a tag is owed on its outside.
    let mut is_owed = false;
    for (at, text) in texts.iter().enumerate() {
        let (left, right) = (at.checked_sub(1).map(|at| spans[at]), spans.get(at).copied());
        let is_opened = left.is_some_and(|it| matches!(it.kind, Kind::Open(_)));
        let is_closing = right.is_some_and(|it| matches!(it.kind, Kind::Close(_)));
        let words = text.trim();
        let (mut before, mut after) = (text.starts_with(' '), text.ends_with(' '));

        if let Some(left) = left {
            let first_word = text.split(' ').next().unwrap_or_default();
            let would_grow = match left.kind {
                Kind::Link => {
                    let runs_on = first_word == text && right.is_some_and(|it| !it.kind.is_tag());
                    runs_on || !first_word.chars().all(|c| AFTER_LINK.contains(c))
                }
                _ if left.is_fragile() => first_word.contains(joins),
                _ if left.is_delimiter() => words.starts_with(char::is_alphanumeric),
                _ => words.starts_with(joins) && (is_owed || left.is_spaced[1]),
            };
            let clings = left.touches[1] && !left.is_fragile() && !left.kind.is_tag();
            before = !is_opened && (would_grow || before && !(clings && words.starts_with(joins)));
        }
        if let Some(right) = right {
            let last_word = text.rsplit(' ').next().unwrap_or_default();
            let would_grow = match right.kind {
                _ if right.is_fragile() => !last_word.chars().all(|c| BEFORE_LINK.contains(c)),
                _ if right.is_delimiter() => words.ends_with(|c: char| !BEFORE_LINK.contains(c)),
                _ => words.ends_with(joins) && right.is_spaced[0],
            };
            let clings = right.touches[0] && !right.is_fragile() && !right.kind.is_tag();
            is_owed = is_closing && after;
            after = !is_closing && (would_grow || after && !(clings && words.ends_with(joins)));
        }
        if !words.is_empty() {
            joined.extend([if before { " " } else { "" }, words, if after { " " } else { "" }]);
        } else if let (Some(left), Some(right), false, false) = (left, right, is_opened, is_closing)
        {
            let needs_space = |it: &Masked| it.is_fragile() || it.is_delimiter();
            let were_joined = !left.is_spaced[1] && !right.is_spaced[0];
            let is_amount = [left, right].iter().any(|it| matches!(it.kind, Kind::Unit(_)));
            let is_apart = (needs_space(left) || needs_space(right)) && !(is_amount && were_joined);
            if is_apart || !text.is_empty() && !were_joined {
                joined.push(' ');
            }
        }
        joined.extend(right.map(|it| it.text.as_str()));
    }
    joined
}
