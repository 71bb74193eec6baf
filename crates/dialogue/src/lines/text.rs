//! A file's decoded text as a stream, for the parsers of formats that do not go by lines.

use std::fmt::Display;
use std::io::{self, BufRead, Read};

use super::{Lines, State};
use crate::error::Error;

/// The most that a parser may take between two calls of [`Text::start_item`].
const MAX_ITEM_BYTES: usize = 256 << 20;

/// It gives UTF-8, and knows the line that it has reached.
pub(crate) struct Text<'a> {
    lines: Lines<'a>,
    /// How many bytes of the decoded buffer have been taken.
    taken: usize,
    item_bytes: usize,
    /// Why reading failed. A parser would pass on only the message.
    failure: Option<Error>,
}

impl<'a> Text<'a> {
    /// Nothing of `lines` has been read yet.
    pub fn new(mut lines: Lines<'a>) -> Self {
        lines.number = 1;
        Self { lines, taken: 0, item_bytes: 0, failure: None }
    }

    pub fn file(&self) -> &str {
        &self.lines.file
    }

    pub fn line(&self) -> usize {
        self.lines.number
    }

    /// Notes that the parser holds nothing of what it has read so far.
    pub fn start_item(&mut self) {
        self.item_bytes = 0;
    }

    /// A parser's error at the line reached, or the failure of reading that caused it.
    pub fn error(&mut self, message: impl Display) -> Error {
        self.failure.take().unwrap_or_else(|| self.lines.error(message))
    }

    fn refill(&mut self) -> Result<(), Error> {
        if self.item_bytes > MAX_ITEM_BYTES {
            let cause = format!("a record or an element is over {} MiB", MAX_ITEM_BYTES >> 20);
            return Err(self.lines.error(cause));
        }
        while self.taken == self.lines.text.len() && self.lines.state != State::Ended {
            if self.lines.state == State::Malformed {
                return Err(self.lines.undecodable(false));
            }
            self.lines.text.clear();
            self.taken = 0;
            self.lines.decode()?;
            if self.lines.text.contains('\0') {
                return Err(self.lines.undecodable(true));
            }
        }
        Ok(())
    }
}

impl BufRead for Text<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if let Err(failure) = self.refill() {
            self.failure = Some(failure);
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(&self.lines.text.as_bytes()[self.taken..])
    }

    fn consume(&mut self, length: usize) {
        let bytes = &self.lines.text.as_bytes()[self.taken..self.taken + length];
        self.lines.number += bytes.iter().filter(|&&byte| byte == b'\n').count();
        self.taken += length;
        self.item_bytes += length;
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
