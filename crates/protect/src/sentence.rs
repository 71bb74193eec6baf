//! One sentence as a model reads it, with what its translation must hold.

mod guard;
mod masked;
mod nesting;

use std::ops::Range;

pub(crate) use self::guard::Guard;
use self::masked::Masked;
use crate::constraint::{Constraint, Edges, Form, Item, Items, Progress, Role};
use crate::masks::Masks;
use crate::numbers::{Equals, Numbers};
use crate::span::{self, Kind, Span};
use crate::text::{is_in_capitals, joins};

/// A longer span is masked even if a model could copy it.
const MAX_COPIED_BYTES: usize = 64;

#[derive(Clone, Debug)]
pub struct Sentence {
    text: String,
    constraint: Constraint,
    /// For each item of the constraint that is a span, what its mask stands for if it has one.
    masked: Vec<Option<Masked>>,
    is_in_capitals: bool,
    untranslated: String,
}

/// What all sentences of a message share.
pub(crate) struct Source<'a> {
    pub text: &'a str,
    pub spans: &'a [Span],
    pub numbers: Numbers,
    pub guard: Guard,
    pub is_in_capitals: bool,
    pub reads: &'a dyn Fn(char) -> bool,
    pub writes: &'a dyn Fn(char) -> bool,
}

impl Source<'_> {
    /// A stretch as it is, but for the glossary's terms.
    pub fn untranslated(&self, range: Range<usize>) -> String {
        let spans = span::within(self.spans, &range);
        let mut text = String::new();
        for (at, gap) in span::gaps(range, spans).enumerate() {
            text.push_str(&self.text[gap]);
            text.extend(spans.get(at).map(|span| kept_text(self.text, span)));
        }
        text
    }

    /// The forms in which the model can write a span that it reads, or `None` if it needs a mask.
    fn copied(&self, span: &Span) -> Option<Equals> {
        let text = kept_text(self.text, span);
        let is_readable = text.len() <= MAX_COPIED_BYTES && text.chars().all(self.reads);
        if span.kind.is_always_masked() || !is_readable {
            return None;
        }
        let mut equals = equals(self.text, span, &self.numbers);
        let is_writable = |form: &Form| form.text.chars().all(|c| c == ' ' || (self.writes)(c));
        let first = equals.forms.iter().position(is_writable)?;
        equals.forms.swap(0, first);
        Some(equals)
    }
}

/// What a translation has for a span, unless it takes another form.
fn kept_text<'a>(text: &'a str, span: &'a Span) -> &'a str {
    match &span.kind {
        Kind::Term(term) => term,
        _ => &text[span.range.clone()],
    }
}

/// The sign that an escape of XML stands for, which is its best mask.
fn escaped(text: &str) -> Option<char> {
    [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>')].iter().find(|it| it.0 == text).map(|it| it.1)
}

/// The forms that a span of `text` may take in a translation.
pub(crate) fn equals(text: &str, span: &Span, numbers: &Numbers) -> Equals {
    let written = kept_text(text, span);
    let may_repeat = match span.kind {
        Kind::Number => return numbers.equals(text, span.range.clone()),
        Kind::Unit(sign) => return numbers.unit(sign, written),
        ref kind => matches!(kind, Kind::Term(_)),
    };
    Equals {
        forms: vec![Form { may_repeat, ..Form::exact(written, Edges::Word) }],
        wrong: Vec::new(),
    }
}

/// The text that a model reads, while it is being written.
struct Shown<'a> {
    text: String,
    /// The part of it that is no span.
    words: String,
    is_in_capitals: bool,
    reads: &'a dyn Fn(char) -> bool,
    is_after_mask: bool,
}

impl Shown<'_> {
    fn push(&mut self, text: &str) {
        if std::mem::take(&mut self.is_after_mask) && text.starts_with(joins) {
            self.text.push(' ');
        }
        self.text.push_str(text);
    }

    fn push_mask(&mut self, mask: &str) {
        let is_name = mask.starts_with(joins);
        self.is_after_mask |= is_name && self.text.ends_with(joins);
        self.push(mask);
        self.is_after_mask = is_name;
    }

    /// Adds plain text with single spaces, and in ordinary case.
    fn push_words(&mut self, words: &str) {
        for (at, character) in words.char_indices() {
            let is_first = !self.text.contains(char::is_alphanumeric) && (self.reads)(character);
            // Of the words of one letter, English "I" is the only one that is always a capital.
            let is_pronoun = character == 'I'
                && !self.text.ends_with(joins)
                && !words[at + 1..].starts_with(joins);
            if character.is_whitespace() || character.is_control() {
                self.push(if self.text.ends_with(' ') { "" } else { " " });
            } else if self.is_in_capitals && !is_first && !is_pronoun {
                self.push(&character.to_lowercase().to_string());
            } else {
                self.push(character.encode_utf8(&mut [0; 4]));
            }
        }
        self.words.push_str(words);
    }
}

impl Sentence {
    pub(crate) fn new(source: &Source, range: Range<usize>) -> Self {
        let Source { text, reads, writes, .. } = *source;
        let all = span::within(source.spans, &range);
        let gaps: Vec<_> = span::gaps(range.clone(), all).map(|gap| &text[gap]).collect();
        // Within a turn in ordinary case, one word in capitals is more likely an abbreviation.
        let words = gaps.iter().flat_map(|gap| gap.split_whitespace());
        let is_in_capitals = source.is_in_capitals
            || is_in_capitals(gaps.concat().chars())
                && words.filter(|it| it.contains(joins)).count() > 1;
        let spans: Vec<_> =
            all.iter().filter(|span| !matches!(span.kind, Kind::Letter(_))).collect();
        let tags = nesting::tags(text, &spans);
        let untranslated = source.untranslated(range.clone());
        let copied: Vec<_> = spans.iter().map(|span| source.copied(span)).collect();
        let visible = spans.iter().zip(&copied).filter(|it| it.1.is_some());
        let visible: Vec<_> = visible.map(|it| kept_text(text, it.0)).collect();
        let visible = [gaps.concat(), visible.join(" "), gaps.concat().to_lowercase()].join(" ");
        let mut masks = Masks::new(&visible, &|c| reads(c) && writes(c));

        let (shown_text, words) = (String::new(), String::new());
        let mut shown =
            Shown { text: shown_text, words, is_in_capitals, reads, is_after_mask: false };
        let (mut items, mut masked, mut banned) = (Vec::<Item>::new(), Vec::new(), Vec::new());
        let mut closings = vec![String::new(); spans.len()];
        let mut copied = copied.into_iter();
        for (span, gap) in all.iter().zip(&gaps) {
            shown.push_words(gap);
            if let Kind::Letter(letter) = span.kind {
                shown.push_words(&letter.to_string());
                continue;
            }
            let (at, kept) = (items.len(), kept_text(text, span));
            let place = shown.text.len() as f32;
            let forms = if let Some(Equals { forms, wrong }) = copied.next().flatten() {
                shown.push(kept);
                banned.extend(wrong);
                masked.push(None);
                forms
            } else {
                let is_free = |&sign: &char| !visible.contains(sign) && reads(sign) && writes(sign);
                let mask = match tags[at].map(|tag| tag.role) {
                    Some(Role::Opens { .. }) => {
                        let [opening, closing] = masks.pair();
                        closings[at] = closing;
                        opening
                    }
                    Some(Role::Closes { opening, .. }) => {
                        closings[opening.trailing_zeros() as usize].clone()
                    }
                    _ => escaped(kept).filter(is_free).map_or_else(|| masks.single(), String::from),
                };
                shown.push_mask(&mask);
                masked.push(Some(Masked::new(text, span, kept)));
                vec![Form::exact(&mask, Edges::Mask)]
            };
            items.push(Item { forms, place, is_required: true, tag: tags[at] });
        }
        shown.push_words(gaps[all.len()]);
        items.iter_mut().for_each(|item| item.place /= shown.text.len() as f32);

        if source.guard.reserves_digits() {
            let optional = |forms| Item { forms, place: 1.0, is_required: false, tag: None };
            items.extend(source.numbers.spelt(&gaps.join(" ")).into_iter().map(optional));
            items.truncate(Items::BITS as usize);
        }
        let lower = shown.words.to_lowercase();
        banned.retain(|form| !lower.contains(&form.text.to_lowercase()));
        banned.extend(source.guard.banned(&shown.text));
        banned.extend(masks.starts().map(|start| Form::exact(&start, Edges::Stem)));
        let constraint = Constraint::new(items, banned, &source.guard.reserved(&shown.words));
        Self { text: shown.text, constraint, masked, is_in_capitals, untranslated }
    }

    /// What the model is to translate.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Judges the start of a translation, and gives `None` if it can no longer come out right.
    pub fn progress(&self, output: &[u8]) -> Option<Progress> {
        self.constraint.progress(output)
    }

    /// Makes the user's text of what the model wrote. If that is empty or breaks the constraint, the
    /// sentence stays untranslated, since it then at least has all its spans.
    pub fn restore(&self, output: &str) -> String {
        let is_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        let output = output.replace(is_break, " ");
        let output = output.trim();
        if output.is_empty() || self.progress(output.as_bytes()).is_none_or(|it| it.missing > 0) {
            return self.untranslated.clone();
        }
        let cased =
            |text: &str| if self.is_in_capitals { text.to_uppercase() } else { text.into() };
        let (mut texts, mut spans) = (Vec::new(), Vec::new());
        let (mut text, mut from) = (String::new(), 0);
        let found = self.constraint.forms.scan(output.as_bytes());
        for (at, form, items) in found.into_iter().filter(|(_, form, _)| !form.is_any_case) {
            text += &cased(&output[from..at]);
            from = at + form.text.len();
            if let Some(Some(span)) = self.masked.get(items.trailing_zeros() as usize) {
                texts.push(std::mem::take(&mut text));
                spans.push(span);
            } else {
                text += &form.text;
            }
        }
        texts.push(text + &cased(&output[from..]));
        masked::join(&texts, &spans)
    }
}
