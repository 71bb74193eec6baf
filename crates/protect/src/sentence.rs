//! One sentence as a model reads it, with what its translation must hold.

mod checker;
mod guard;
mod masked;
mod nesting;
mod shown;

use std::ops::Range;
use std::sync::Arc;

pub use self::checker::Checker;
pub(crate) use self::guard::Guard;
use self::masked::Masked;
use self::shown::Shown;
use crate::constraint::{Edges, Form, Role, Tag};
use crate::masks::Masks;
use crate::numbers::{Equals, Numbers};
use crate::span::{self, Kind, Span};
use crate::text::{is_in_capitals, joins};

/// A longer span is masked even if a model could copy it.
const MAX_COPIED_BYTES: usize = 64;

#[derive(Clone, Debug)]
pub struct Sentence {
    text: String,
    /// The part of `text` that is no span.
    words: String,
    slots: Vec<Slot>,
    mask_letter: char,
    is_in_capitals: bool,
    untranslated: String,
    shared: Arc<Shared>,
}

/// A span that a translation must hold.
#[derive(Clone, Debug)]
struct Slot {
    way: Way,
    /// Where it stands in the sentence, from 0 to 1.
    place: f32,
    tag: Option<Tag>,
}

/// How a span comes through a model.
#[derive(Clone, Debug)]
enum Way {
    /// The model reads it. `first` is the first of its forms that the model can write.
    Copied {
        span: Span,
        first: usize,
    },
    Masked {
        mask: String,
        masked: Masked,
    },
}

/// What all sentences of a message keep of it.
#[derive(Debug)]
pub(crate) struct Shared {
    pub text: String,
    pub numbers: Numbers,
    pub guard: Guard,
}

/// What the sentences of a message are made from.
pub(crate) struct Source<'a> {
    pub text: &'a str,
    pub spans: &'a [Span],
    pub shared: Arc<Shared>,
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

    /// The first form in which the model can write a span that it reads, or `None` if it needs a mask.
    fn copied(&self, span: &Span) -> Option<usize> {
        let text = kept_text(self.text, span);
        let is_readable = text.len() <= MAX_COPIED_BYTES && text.chars().all(self.reads);
        if span.kind.is_always_masked() || !is_readable {
            return None;
        }
        let is_writable = |text: &str| text.chars().all(|c| c == ' ' || (self.writes)(c));
        let numbers = &self.shared.numbers;
        // Listing a number's forms is slow, and most models can write the first of nearly any number.
        if span.kind == Kind::Number
            && is_writable(text)
            && is_writable("0123456789.,:-")
            && numbers.leading_scale(&self.text[span.range.end..]).is_none()
        {
            return Some(0);
        }
        equals(self.text, span, numbers).forms.iter().position(|form| is_writable(&form.text))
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

        let (mut shown, mut slots) = (Shown::new(is_in_capitals, reads), Vec::<Slot>::new());
        let mut closings = vec![String::new(); spans.len()];
        let mut copied = copied.into_iter();
        for (span, gap) in all.iter().zip(&gaps) {
            shown.push_words(gap);
            if let Kind::Letter(letter) = span.kind {
                shown.push_words(&letter.to_string());
                continue;
            }
            let (at, kept) = (slots.len(), kept_text(text, span));
            let place = shown.text.len() as f32;
            shown.words.push(' ');
            let way = if let Some(first) = copied.next().flatten() {
                shown.push(kept);
                Way::Copied { span: span.clone(), first }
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
                Way::Masked { mask, masked: Masked::new(text, span, kept) }
            };
            slots.push(Slot { way, place, tag: tags[at] });
        }
        shown.push_words(gaps[all.len()]);
        slots.iter_mut().for_each(|slot| slot.place /= shown.text.len() as f32);
        slots.shrink_to_fit();
        let (mask_letter, shared) = (masks.letter, source.shared.clone());
        let Shown { text, words, .. } = shown;
        Self { text, words, slots, mask_letter, is_in_capitals, untranslated, shared }
    }

    /// What the model is to translate.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Gives the judge of its translations. That is far larger than the sentence, since it lists
    /// every form of every number, so it is best kept only while the sentence is being translated.
    pub fn checker(&self) -> Checker<'_> {
        Checker::new(self)
    }
}
