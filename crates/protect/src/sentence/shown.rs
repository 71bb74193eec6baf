//! The text that a model reads, while it is being put together.

use crate::text::joins;

pub(super) struct Shown<'a> {
    pub text: String,
    /// The part of it that is no span, with a space for each span.
    pub words: String,
    is_in_capitals: bool,
    reads: &'a dyn Fn(char) -> bool,
    is_after_mask: bool,
}

impl<'a> Shown<'a> {
    pub fn new(is_in_capitals: bool, reads: &'a dyn Fn(char) -> bool) -> Self {
        let (text, words) = (String::new(), String::new());
        Self { text, words, is_in_capitals, reads, is_after_mask: false }
    }

    pub fn push(&mut self, text: &str) {
        if std::mem::take(&mut self.is_after_mask) && text.starts_with(joins) {
            self.text.push(' ');
        }
        self.text.push_str(text);
    }

    pub fn push_mask(&mut self, mask: &str) {
        let is_name = mask.starts_with(joins);
        self.is_after_mask |= is_name && self.text.ends_with(joins);
        self.push(mask);
        self.is_after_mask = is_name;
    }

    /// Adds plain text with single spaces, and in ordinary case.
    pub fn push_words(&mut self, words: &str) {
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
