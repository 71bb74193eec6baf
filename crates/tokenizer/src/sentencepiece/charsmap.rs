//! SentencePiece's normalisation rules, as it stores them: a double-array trie over UTF-8, whose
//! values point to replacements.
//!
//! The `Precompiled` normaliser of `tokenizers` reads the same bytes, but takes a letter's shortest
//! rule and drops the marks after it. SentencePiece takes the longest.

#[derive(Clone, Default)]
pub(super) struct Charsmap {
    units: Vec<u32>,
    /// Each ends in NUL.
    replacements: String,
}

const HAS_VALUE: u32 = 1 << 8;
const IS_VALUE: u32 = 1 << 31;

impl Charsmap {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::default());
        }
        let (size, rest) = bytes.split_first_chunk()?;
        let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
        Some(Self {
            units: trie.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(),
            replacements: str::from_utf8(replacements).ok()?.to_owned(),
        })
    }

    pub fn normalize<'a>(&'a self, mut text: &'a str) -> String {
        let mut normalized = String::with_capacity(text.len());
        while let Some(first) = text.chars().next() {
            let (replacement, rest) =
                self.longest_rule(text).unwrap_or_else(|| text.split_at(first.len_utf8()));
            normalized.push_str(replacement);
            text = rest;
        }
        normalized
    }

    /// What replaces the start of `text`, and the text after that.
    fn longest_rule<'a>(&'a self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let unit = |place: u32| self.units.get(place as usize).copied();
        let offset = |unit: u32| (unit >> 10) << ((unit & 1 << 9) >> 6);
        let (mut base, mut longest) = (offset(unit(0)?), None);
        for (byte, length) in text.bytes().map(u32::from).zip(1..) {
            let Some(child) = unit(base ^ byte).filter(|child| child & (IS_VALUE | 0xff) == byte)
            else {
                break;
            };
            base ^= byte ^ offset(child);
            if child & HAS_VALUE != 0 {
                longest = Some((unit(base)? & !IS_VALUE, length));
            }
        }
        let (start, length) = longest?;
        let (replacement, _) = self.replacements.get(start as usize..)?.split_once('\0')?;
        Some((replacement, text.get(length..)?))
    }
}
