//! Encodes a word as `tokenizers` does, without the offsets and strings that take most of its time.

use std::{collections::HashMap, iter, mem, sync::LazyLock};

use ahash::AHashMap;
use compact_str::CompactString;
use regex::Regex;
use serde::Deserialize;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

/// A longer run of letters, digits, marks or spaces is merged in parts of this size. That bounds
/// the time and memory for a line of any length.
pub(super) const MAX_PIECE_BYTES: usize = 1024;

/// `ByteLevel`'s pattern without its look-ahead, which [`pieces`] supplies.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+")
        .expect("the pattern is valid")
});

/// The `model` of a `tokenizer.json`.
#[derive(Deserialize)]
pub(super) struct Tables<'a> {
    #[serde(borrow)]
    vocab: HashMap<&'a str, u32>,
    merges: Vec<[&'a str; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Merge {
    rank: u32,
    token: u32,
}

const NO_MERGE: Merge = Merge { rank: u32::MAX, token: 0 };

#[derive(Clone)]
pub(super) struct WordEncoder {
    /// The token of each byte.
    bytes: Vec<u32>,
    merges: AHashMap<[u32; 2], Merge>,
    /// The words that are one token, as most words of a text are.
    whole: AHashMap<CompactString, u32>,
}

impl WordEncoder {
    /// Fails if a byte or a merge has no token.
    pub fn new(Tables { vocab, merges }: Tables) -> Option<Self> {
        let token = |text: &str| vocab.get(text).copied();
        let merge = |(rank, [left, right]): (u32, [&str; 2])| {
            let merge = Merge { rank, token: token(&[left, right].concat())? };
            Some(([token(left)?, token(right)?], merge))
        };
        let letters = byte_letters();
        let mut encoder = Self {
            bytes: letters
                .iter()
                .map(|letter| token(&letter.to_string()))
                .collect::<Option<_>>()?,
            merges: (0..).zip(merges).map(merge).collect::<Option<_>>()?,
            whole: AHashMap::new(),
        };
        let byte_of: AHashMap<_, _> = letters.into_iter().zip(0..=u8::MAX).collect();
        let word = |token: &str| {
            let bytes = token.chars().map(|letter| byte_of.get(&letter).copied());
            String::from_utf8(bytes.collect::<Option<Vec<_>>>()?.strip_prefix(b" ")?.into()).ok()
        };
        for word in vocab.keys().filter_map(|token| word(token)) {
            let mut tokens = Vec::new();
            encoder.append(&word, &mut tokens);
            if let [token] = tokens[..] {
                encoder.whole.insert(word.into(), token);
            }
        }
        Some(encoder)
    }

    /// Appends the tokens of a space and `word`, which is one of a text's [`words`].
    pub fn append(&self, word: &str, tokens: &mut Vec<u32>) {
        if let Some(&token) = self.whole.get(word) {
            return tokens.push(token);
        }
        self.append_joined(&[" ", word].concat(), tokens);
    }

    /// Appends the tokens of `word` with no space before it.
    fn append_joined(&self, word: &str, tokens: &mut Vec<u32>) {
        for piece in pieces(word) {
            match piece.strip_prefix(' ').and_then(|word| self.whole.get(word)) {
                Some(&token) => tokens.push(token),
                None => (piece.as_bytes().chunks(MAX_PIECE_BYTES))
                    .for_each(|part| self.append_piece(part, tokens)),
            }
        }
    }

    /// Joins the two neighbours whose merge was learnt first, until none can be joined.
    fn append_piece(&self, piece: &[u8], tokens: &mut Vec<u32>) {
        let start = tokens.len();
        tokens.extend(piece.iter().map(|&byte| self.bytes[usize::from(byte)]));
        let merge_at = |tokens: &[u32], at: usize| {
            let pair = [tokens[start + at], tokens[start + at + 1]];
            self.merges.get(&pair).copied().unwrap_or(NO_MERGE)
        };
        let mut merges: Vec<_> = (0..piece.len() - 1).map(|at| merge_at(tokens, at)).collect();
        while let Some((at, &merge)) = merges.iter().enumerate().min_by_key(|(_, merge)| merge.rank)
            && merge != NO_MERGE
        {
            tokens[start + at] = merge.token;
            tokens.remove(start + at + 1);
            merges.remove(at);
            for changed in at.saturating_sub(1)..merges.len().min(at + 1) {
                merges[changed] = merge_at(tokens, changed);
            }
        }
    }
}

/// The bytes that each token stands for, given how the tokens are written in the file.
pub(super) fn spell(tokens: impl Iterator<Item = String>) -> Vec<Box<[u8]>> {
    let byte_of: AHashMap<_, _> = byte_letters().into_iter().zip(0..=u8::MAX).collect();
    let bytes = |token: String| token.chars().filter_map(|it| byte_of.get(&it).copied()).collect();
    tokens.map(bytes).collect()
}

/// How a token's text spells each byte: as itself if that is printable, or else from U+0100 on.
fn byte_letters() -> Vec<char> {
    let (alphabet, mut spare) = (ByteLevel::alphabet(), '\u{100}'..);
    let letter = |own| if alphabet.contains(&own) { Some(own) } else { spare.next() };
    ('\0'..='\u{ff}').filter_map(letter).collect()
}

/// Cuts a text at each space that stands before a visible character. No token spans such a cut, so
/// the parts, each with a space before it, give the tokens of the whole.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_cut = move |&at: &usize| {
        text.as_bytes()[at] == b' ' && text[at + 1..].starts_with(|c: char| !c.is_whitespace())
    };
    let ends = (0..text.len()).filter(is_cut).chain((!text.is_empty()).then_some(text.len()));
    ends.scan(0, move |start, end| Some(&text[mem::replace(start, end + 1)..end]))
}

/// Cuts a word as `ByteLevel` does. Merges stay within one piece.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let mut end = PIECE.find(rest)?.end();
        // White space before a visible character leaves its last character to the next piece.
        let (last, character) = rest[..end].char_indices().next_back()?;
        if character.is_whitespace() && last > 0 && end < rest.len() {
            end = last;
        }
        let piece;
        (piece, rest) = rest.split_at(end);
        Some(piece)
    })
}
