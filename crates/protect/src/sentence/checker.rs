//! Judges the translations of one sentence, and makes the user's text of them.

use super::{Sentence, Shared, Slot, Way, equals, masked};
use crate::constraint::{Constraint, Edges, Form, Item, Items, Progress};
use crate::masks;
use crate::numbers::Equals;

#[derive(Debug)]
pub struct Checker<'a> {
    sentence: &'a Sentence,
    /// Its first items are the sentence's slots.
    constraint: Constraint,
}

impl<'a> Checker<'a> {
    pub(super) fn new(sentence: &'a Sentence) -> Self {
        let (Shared { text, numbers, guard }, words) = (&*sentence.shared, &sentence.words);
        let (mut items, mut banned) = (Vec::new(), Vec::new());
        for Slot { way, place, tag } in &sentence.slots {
            let forms = match way {
                Way::Copied { span, first } => {
                    let Equals { mut forms, wrong } = equals(text, span, numbers);
                    forms.swap(0, *first);
                    banned.extend(wrong);
                    forms
                }
                Way::Masked { mask, .. } => vec![Form::exact(mask, Edges::Mask)],
            };
            items.push(Item { forms, place: *place, is_required: true, tag: *tag });
        }

        let mut reserved = guard.reserved(words);
        // To forbid the digits of a number whose value is unknown could make a model write others.
        if guard.has_number() || !numbers.may_spell_unknown(words) {
            reserved.extend(b'0'..=b'9');
            let optional = |forms| Item { forms, place: 1.0, is_required: false, tag: None };
            let room = (Items::BITS as usize).saturating_sub(items.len());
            items.extend(numbers.spelt(words).take(room).map(optional));
        }
        let lower = words.to_lowercase();
        banned.retain(|form| !lower.contains(&form.text.to_lowercase()));
        banned.extend(guard.banned(&sentence.text));
        let masks = masks::starts(sentence.mask_letter);
        banned.extend(masks.map(|start| Form::exact(&start, Edges::Stem)));
        Self { sentence, constraint: Constraint::new(items, banned, &reserved) }
    }

    pub fn sentence(&self) -> &'a Sentence {
        self.sentence
    }

    /// Judges the start of a translation, and gives `None` if it can no longer come out right.
    pub fn progress(&self, output: &[u8]) -> Option<Progress> {
        self.constraint.progress(output)
    }

    /// Whether `output` is right as a whole translation.
    pub fn accepts(&self, output: &str) -> bool {
        !output.is_empty() && self.progress(output.as_bytes()).is_some_and(|it| it.missing == 0)
    }

    /// Makes the user's text of what the model wrote. If that is not accepted, the sentence stays
    /// untranslated, since it then at least has all its spans.
    pub fn restore(&self, output: &str) -> String {
        let Sentence { slots, is_in_capitals, untranslated, .. } = self.sentence;
        let is_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        let output = output.replace(is_break, " ");
        let output = output.trim();
        if !self.accepts(output) {
            return untranslated.clone();
        }
        let cased = |text: &str| if *is_in_capitals { text.to_uppercase() } else { text.into() };
        let (mut texts, mut spans) = (Vec::new(), Vec::new());
        let (mut text, mut from) = (String::new(), 0);
        let found = self.constraint.forms.scan(output.as_bytes());
        for (at, form, items) in found.into_iter().filter(|(_, form, _)| !form.is_any_case) {
            text += &cased(&output[from..at]);
            from = at + form.text.len();
            let slot = slots.get(items.trailing_zeros() as usize);
            if let Some(Way::Masked { masked: span, .. }) = slot.map(|slot| &slot.way) {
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
