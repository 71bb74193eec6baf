//! Finds the terms of a glossary in a text.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

use mmt_spec::Languages;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::glossary::Glossary;
use crate::text::{is_in_capitals, joins, stands_alone};

/// The terms of one direction, from any number of glossaries. A later glossary wins.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms(Vec<Arc<Index>>);

/// The entries of one glossary, by their folded source term, in the glossary's order.
#[derive(Debug)]
struct Index(BTreeMap<String, Vec<Term>>);

#[derive(Debug)]
struct Term {
    source: String,
    /// A term that stays untranslated has none.
    target: Option<String>,
}

impl Term {
    /// Chats are careless with case, but `IT` is not `it`, and `Apple` is not `apple`.
    fn fits(&self, written: &str) -> bool {
        let has_capital = |text: &str| text.contains(char::is_uppercase);
        if is_in_capitals(self.source.chars()) {
            return is_in_capitals(written.chars());
        }
        let is_name = self.target.as_ref().is_none_or(|target| *target == self.source);
        !is_name || has_capital(written) || !has_capital(&self.source)
    }
}

/// Adds a character in the form in which terms are compared.
fn fold(character: char, key: &mut String) {
    match character {
        '’' => key.push('\''),
        'ß' => key.push_str("ss"),
        _ if !character.is_whitespace() => key.extend(character.to_lowercase().nfd()),
        _ if !key.ends_with(' ') => key.push(' '),
        _ => {}
    }
}

impl Terms {
    pub fn add(&mut self, glossary: &Glossary, languages: &Languages) {
        let tidy = |term: &str| term.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut terms = BTreeMap::<_, Vec<_>>::new();
        for (source, target) in glossary.terms(languages) {
            let mut key = String::new();
            source.chars().for_each(|character| fold(character, &mut key));
            terms
                .entry(key)
                .or_default()
                .push(Term { source: tidy(source), target: target.map(tidy) });
        }
        self.0.extend((!terms.is_empty()).then(|| Arc::new(Index(terms))));
    }

    /// The longest terms from left to right, each with what must stand for it in a translation.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let mut found: Vec<(Range<usize>, String)> = Vec::new();
        for (start, first) in text.char_indices().filter(|_| !self.0.is_empty()) {
            let is_inside = joins(first) && text[..start].ends_with(joins);
            if !is_inside && found.last().is_none_or(|(last, _)| last.end <= start) {
                let each = self.0.iter().filter_map(|index| index.longest(text, start));
                found.extend(each.max_by_key(|(range, _)| range.end));
            }
        }
        found
    }
}

impl Index {
    fn longest(&self, text: &str, start: usize) -> Option<(Range<usize>, String)> {
        let (mut key, mut longest) = (String::new(), None);
        for (at, character) in text[start..].char_indices().take_while(|it| it.1 != '\n') {
            fold(character, &mut key);
            let from = (Bound::Included(key.as_str()), Bound::Unbounded);
            let next = self.0.range::<str, _>(from).next();
            let Some((term, entries)) = next.filter(|it| it.0.starts_with(&key)) else { break };
            let range = start..start + at + character.len_utf8();
            let is_whole = !text[range.end..].starts_with(is_combining_mark);
            if *term == key && is_whole && stands_alone(text, &range) {
                let written = &text[range.clone()];
                let exact = entries.iter().find(|entry| entry.source == written);
                if let Some(entry) = exact.or_else(|| entries.iter().find(|it| it.fits(written))) {
                    longest = Some((range, entry.target.as_deref().unwrap_or(written).to_owned()));
                }
            }
        }
        longest
    }
}
