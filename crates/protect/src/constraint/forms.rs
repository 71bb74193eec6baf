//! The texts that count as writing a span, and how they are recognised in a translation.

use std::collections::BTreeMap;

/// A set of at most 64 items, with a bit for each.
pub(crate) type Items = u64;

/// What may not touch a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Edges {
    /// No letter or digit may go on from one of its own.
    Word,
    /// As `Word`, but it may have any ending.
    Stem,
    /// No digit may go on from one of its own, not even past a separator. Letters may: `5kg`.
    Number,
    /// No digit may go on from its last one.
    Mask,
}

/// One way to write a span.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Form {
    pub text: String,
    pub edges: Edges,
    pub is_any_case: bool,
    /// Whether it may also stand for nothing, as a word may. Otherwise it comes once for each span.
    pub may_repeat: bool,
}

impl Form {
    pub fn exact(text: &str, edges: Edges) -> Self {
        Self { text: text.into(), edges, is_any_case: false, may_repeat: false }
    }

    pub fn number(text: String) -> Self {
        Self { text, edges: Edges::Number, is_any_case: true, may_repeat: false }
    }

    /// A final `*` stands for any ending.
    pub fn word(word: &str) -> Self {
        let stem = word.trim_end_matches('*');
        let edges = if stem == word { Edges::Word } else { Edges::Stem };
        Self { text: stem.into(), edges, is_any_case: true, may_repeat: true }
    }

    /// Whether it and `text` are the same as far as both go.
    pub fn agrees_with(&self, text: &[u8]) -> bool {
        let length = text.len().min(self.text.len());
        let (own, text) = (&self.text.as_bytes()[..length], &text[..length]);
        if self.is_any_case { own.eq_ignore_ascii_case(text) } else { own == text }
    }

    pub fn may_follow(&self, before: &[u8]) -> bool {
        let own = self.text.as_bytes();
        match self.edges {
            Edges::Mask => true,
            Edges::Number if own[0].is_ascii_digit() => match before {
                [.., b'0'..=b'9', b' ', b'-'] => true,
                // The first two would give it a sign.
                [b'-'] | [.., b' ', b'-'] | [.., b'0'..=b'9'] => false,
                _ => true,
            },
            Edges::Number if !starts_in_word(own) => !ends_in_word(before),
            _ => !(starts_in_word(own) && ends_in_word(before)),
        }
    }

    pub fn may_precede(&self, after: &[u8]) -> bool {
        let own = self.text.as_bytes();
        let ends_in_digit = own[own.len() - 1].is_ascii_digit();
        match self.edges {
            Edges::Stem => true,
            Edges::Mask => !(ends_in_digit && matches!(after, [b'0'..=b'9', ..])),
            Edges::Number if ends_in_digit => {
                !matches!(after, [b'0'..=b'9', ..] | [b'.' | b',' | b':', b'0'..=b'9', ..])
            }
            _ => !(ends_in_word(own) && starts_in_word(after)),
        }
    }
}

// A translation in progress may end within a character, so these look at bytes. The characters of
// two bytes from U+00C0 on are the letters of Latin, Greek, Cyrillic, Hebrew and Arabic.
fn starts_in_word(text: &[u8]) -> bool {
    text.first().is_some_and(|byte| byte.is_ascii_alphanumeric() || (0xc3..=0xdf).contains(byte))
}

fn ends_in_word(text: &[u8]) -> bool {
    text.last().is_some_and(u8::is_ascii_alphanumeric)
        || matches!(text, [.., 0xc3..=0xdf, 0x80..=0xbf])
}

/// A form, and the items that it can stand for.
pub(crate) type Entry = (Form, Items);

/// Forms, sorted by their first bytes in lower case.
#[derive(Clone, Debug)]
pub(crate) struct Forms {
    entries: Vec<Entry>,
    /// Where the entries of each first byte start, and where the last ones end.
    starts: Vec<u32>,
}

impl Forms {
    pub fn new(forms: impl IntoIterator<Item = Entry>) -> Self {
        let first = |form: &Form| usize::from(form.text.as_bytes()[0].to_ascii_lowercase());
        let mut merged = BTreeMap::<_, Items>::new();
        for (form, items) in forms.into_iter().filter(|(form, _)| !form.text.is_empty()) {
            *merged.entry((first(&form), form)).or_default() |= items;
        }
        let entries: Vec<_> = merged.into_iter().map(|((_, form), items)| (form, items)).collect();
        let start = |byte: usize| entries.partition_point(|(form, _)| first(form) < byte) as u32;
        Self { starts: (0..=256).map(start).collect(), entries }
    }

    /// The entries that may start with this byte.
    pub fn starting_with(&self, byte: u8) -> &[Entry] {
        let byte = usize::from(byte.to_ascii_lowercase());
        &self.entries[self.starts[byte] as usize..self.starts[byte + 1] as usize]
    }

    /// The longest form that stands whole at `at`, and all the items that this text can stand for.
    pub fn longest(&self, text: &[u8], at: usize) -> Option<(&Form, Items)> {
        let (before, rest) = text.split_at(at);
        let stands = |(form, _): &&Entry| {
            form.text.len() <= rest.len()
                && form.agrees_with(rest)
                && form.may_follow(before)
                && form.may_precede(&rest[form.text.len()..])
        };
        let standing: Vec<_> = self.starting_with(rest[0]).iter().filter(stands).collect();
        let (longest, own) = standing
            .iter()
            .max_by_key(|(form, items)| (form.text.len(), *items != 0, form.may_repeat))?;
        // "19 Uhr" can stand for whatever "19" can, unless it is banned.
        let is_same = |form: &Form| {
            let more = &longest.text.as_bytes()[form.text.len()..];
            let are_numbers = form.edges == Edges::Number && longest.edges == Edges::Number;
            more.is_empty() || are_numbers && *own != 0 && !more.iter().any(u8::is_ascii_digit)
        };
        Some((longest, standing.iter().filter(|it| is_same(&it.0)).fold(0, |all, it| all | it.1)))
    }

    /// The whole forms in `text` from left to right, each with its start.
    pub fn scan(&self, text: &[u8]) -> Vec<(usize, &Form, Items)> {
        let (mut found, mut at) = (Vec::new(), 0);
        while at < text.len() {
            let longest = self.longest(text, at);
            found.extend(longest.map(|(form, items)| (at, form, items)));
            at += longest.map_or(1, |(form, _)| form.text.len());
        }
        found
    }
}
