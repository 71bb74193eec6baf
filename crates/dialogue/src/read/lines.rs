//! From bytes to numbered lines of text. Every reader starts here.

use std::fmt::Display;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::files;
use crate::{Error, Result, progress::Meter};

pub(super) const MAX_LINE_BYTES: usize = 16 << 20;
/// Of a file that has to be held in memory.
pub(super) const MAX_FILE_BYTES: usize = 1 << 30;
const BUFFER_BYTES: usize = 64 << 10;

/// Only LF and CRLF end a line. A lone CR, U+0085 or U+2028 would put parallel files out of step.
pub struct Lines<'a> {
    pub(super) file: String,
    /// Of the line last read, from 1.
    pub(super) number: usize,
    /// Whether it is UTF-8 with no BOM.
    pub(super) is_plain_utf8: bool,
    max_bytes: usize,
    stream: BufReader<Box<dyn Read + 'a>>,
    /// It follows a BOM, whatever encoding it was made for.
    decoder: Decoder,
    state: State,
    /// The line last read, and what has been decoded after it.
    text: String,
    line: Range<usize>,
    unread: usize,
}

#[derive(PartialEq)]
enum State {
    Reading,
    /// What follows `text` is not in the encoding.
    Malformed,
    Ended,
}

impl<'a> Lines<'a> {
    /// Errors call the stream `name`. `encoding` is a label such as `utf-8`.
    pub fn new(name: &str, stream: impl Read + 'a, encoding: &str) -> Result<Self> {
        let Some(encoding) = Encoding::for_label_no_replacement(encoding.as_bytes()) else {
            return Err(Error::invalid(format_args!("{name}: unknown encoding `{encoding}`")));
        };
        Ok(Self {
            file: name.into(),
            number: 0,
            is_plain_utf8: encoding == encoding_rs::UTF_8,
            max_bytes: MAX_LINE_BYTES,
            stream: BufReader::with_capacity(BUFFER_BYTES, Box::new(stream)),
            decoder: encoding.new_decoder(),
            state: State::Reading,
            text: String::new(),
            line: 0..0,
            unread: 0,
        })
    }

    /// Opens a file or an `s3://` object, which may be compressed.
    pub fn open(path: &Path, encoding: &str) -> Result<Self> {
        Self::metered(path, encoding, None)
    }

    pub(super) fn metered(
        path: &Path,
        encoding: &str,
        meter: Option<&'a Meter<'a>>,
    ) -> Result<Self> {
        Self::new(&path.display().to_string(), files::open(path, meter)?, encoding)
    }

    /// The line last read, without its end.
    pub(super) fn line(&self) -> &str {
        // Files joined with `cat` have a BOM at the start of each part.
        self.text[self.line.clone()].trim_start_matches('\u{feff}').trim_end_matches('\r')
    }

    /// Whether the line last read ended in CRLF.
    pub(super) fn is_crlf(&self) -> bool {
        self.text[self.line.clone()].ends_with('\r')
    }

    /// An error about the line last read.
    pub(super) fn error(&self, message: impl Display) -> Error {
        Error::at_line(&self.file, self.number, message)
    }

    /// Moves to the next line, if there is one. It waits for no more input than that line.
    pub(super) fn advance(&mut self) -> Result<bool> {
        self.line = 0..0;
        let mut searched = 0;
        let (length, is_last) = loop {
            let rest = &self.text[self.unread..];
            match rest[searched..].find('\n') {
                Some(place) => break (searched + place, false),
                None if self.state != State::Reading || rest.len() > self.max_bytes => {
                    break (rest.len(), true);
                }
                None => searched = rest.len(),
            }
            self.decode()?;
        };
        if is_last && length == 0 && self.state == State::Ended {
            return Ok(false);
        }
        self.number += 1;
        self.line = self.unread..self.unread + length;
        self.unread = self.line.end + usize::from(!is_last);
        self.check(is_last).map(|()| true)
    }

    /// Moves to the next line that is not blank.
    pub(super) fn advance_to_text(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.line().trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// All of the file, whose lines may be of any length.
    pub(super) fn whole(&mut self) -> Result<String> {
        self.max_bytes = MAX_FILE_BYTES;
        let mut whole = String::new();
        while self.advance()? {
            whole.extend([self.line(), "\n"]);
            self.check_held(whole.len())?;
        }
        Ok(whole)
    }

    pub(super) fn check_held(&self, bytes: usize) -> Result<()> {
        if bytes > MAX_FILE_BYTES {
            return Err(self.error("this format is read whole, up to 1 GiB a file; split the file"));
        }
        Ok(())
    }

    fn check(&self, is_last: bool) -> Result<()> {
        let line = self.line();
        if line.len() > self.max_bytes {
            return Err(self.error(format_args!("the line is over {} MiB", self.max_bytes >> 20)));
        }
        // UTF-16 without a BOM passes for most other encodings, but for its NULs.
        let has_nul = line.contains('\0');
        if has_nul || (is_last && self.state == State::Malformed) {
            let nul = if has_nul { "a NUL character, so " } else { "" };
            let packed =
                if self.number == 1 { ", or name it .gz or .zst if it is packed" } else { "" };
            return Err(self.error(format_args!(
                "{nul}not {} text; give the file's `encoding:` (or --encoding), such as utf-8, latin1, \
                 gb18030 or utf-16le{packed}",
                self.decoder.encoding().name()
            )));
        }
        if self.number == 1 && is_last && self.text[self.line.clone()].matches('\r').count() > 1 {
            return Err(self.error("its lines end in CR alone; save the file with LF or CRLF"));
        }
        Ok(())
    }

    /// Drops the text that has been read, and decodes one more buffer.
    fn decode(&mut self) -> Result<()> {
        self.text.drain(..std::mem::take(&mut self.unread));
        let bytes = match self.stream.fill_buf() {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => return Ok(()),
            Err(cause) => return Err(Error::Io { file: self.file.clone(), cause }),
        };
        self.is_plain_utf8 &= self.number > 0 || Encoding::for_bom(bytes).is_none();
        let is_last = bytes.is_empty();
        let room = self.decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        // The decoder touches all spare room, so `text`, which can grow huge, is not its output.
        let mut decoded = String::with_capacity(room.expect("a buffer is far from `usize::MAX`"));
        let (outcome, length) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut decoded, is_last);
        self.text.push_str(&decoded);
        self.stream.consume(length);
        self.state = match outcome {
            DecoderResult::Malformed(..) => State::Malformed,
            _ if is_last => State::Ended,
            _ => State::Reading,
        };
        Ok(())
    }
}

/// Every line, empty ones too.
impl Iterator for Lines<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().map(|found| found.then(|| self.line().to_owned())).transpose()
    }
}
