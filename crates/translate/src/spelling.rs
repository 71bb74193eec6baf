//! Which tokens write a given text, in any vocabulary.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use mmt_dialogue::Side;
use mmt_tokenizer::Tokenizer;

pub(crate) struct Spelling {
    /// Each token that a model can write, by its bytes.
    tokens: HashMap<Box<[u8]>, u32>,
    /// The length of the longest of them.
    longest: usize,
    /// The answers of [`Spelling::reads`] so far, since each takes a run of the tokenizer.
    read: Mutex<HashMap<char, bool>>,
}

impl Spelling {
    /// A model writes only the first `outputs` tokens.
    pub fn new(tokenizer: &Tokenizer, outputs: usize) -> Self {
        let spelt = (0..outputs as u32).map(|token| (tokenizer.token_bytes(token).into(), token));
        let tokens: HashMap<Box<[u8]>, _> = spelt.collect();
        let longest = tokens.keys().map(|bytes| bytes.len()).max().unwrap_or(0);
        Self { tokens, longest, read: Mutex::default() }
    }

    /// The tokens with which `text` can begin, the longest first.
    pub fn beginnings(&self, text: &[u8]) -> impl Iterator<Item = u32> {
        let lengths = (1..=text.len().min(self.longest)).rev();
        lengths.filter_map(|length| self.tokens.get(&text[..length]).copied())
    }

    /// Whether the character reaches a model as anything but `<unk>`.
    pub fn reads(&self, tokenizer: &Tokenizer, character: char) -> bool {
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        *read.entry(character).or_insert_with(|| {
            tokenizer.unknown_characters(&character.to_string(), Side::Source).is_empty()
        })
    }

    /// Whether the character is a token, or each of its bytes is.
    pub fn writes(&self, character: char) -> bool {
        let mut buffer = [0; 4];
        let bytes = character.encode_utf8(&mut buffer).as_bytes();
        self.tokens.contains_key(bytes) || bytes.chunks(1).all(|it| self.tokens.contains_key(it))
    }
}
