//! From bytes to numbered lines of text. Every reader starts here.

mod text;

use std::fmt::Display;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding};

pub(crate) use self::text::Text;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::kinds;

pub(crate) const MAX_LINE_BYTES: usize = 16 << 20;
/// The limit for a file that has to be held in memory.
const MAX_FILE_BYTES: usize = 1 << 30;
const BUFFER_BYTES: usize = 64 << 10;
/// [`Lines::peek`] decodes no further than this.
const MAX_PEEK_BYTES: usize = 1 << 20;

/// The lines of a file, decoded and numbered.
///
/// Only LF and CRLF end a line. A lone CR, U+0085 or U+2028 would put parallel files out of step.
pub struct Lines<'a> {
    pub(crate) file: String,
    /// The number of the line last read, from 1.
    pub(crate) number: usize,
    /// Whether it is UTF-8 with no BOM.
    pub(crate) is_plain_utf8: bool,
    /// Whether the user has no way to name another encoding for it.
    pub(crate) must_be_unicode: bool,
    max_bytes: usize,
    stream: BufReader<Box<dyn Read + 'a>>,
    /// It follows a BOM, whatever encoding it was made for.
    decoder: Decoder,
    state: State,
    /// The line last read, and what has been decoded after it.
    text: String,
    line: Range<usize>,
    unread: usize,
    /// Whether the last line end was CRLF.
    is_crlf: bool,
    /// Whether the first bytes, and the first line that is not blank, are still to be checked for
    /// being those of another kind of file.
    checks_start: bool,
    checks_markup: bool,
    /// The lines read since [`Lines::keep_copy`], with their ends.
    copy: Option<String>,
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
            must_be_unicode: false,
            max_bytes: MAX_LINE_BYTES,
            stream: BufReader::with_capacity(BUFFER_BYTES, Box::new(stream)),
            decoder: encoding.new_decoder(),
            state: State::Reading,
            text: String::new(),
            line: 0..0,
            unread: 0,
            is_crlf: false,
            checks_start: true,
            checks_markup: true,
            copy: None,
        })
    }

    /// The lines of a piece of a file that has been decoded already.
    pub(crate) fn of_text(text: &'a str) -> Self {
        Self::of_cells("", text.as_bytes())
    }

    /// Lines in UTF-8 that mmt itself has made, and that may start in any way.
    pub(crate) fn of_cells(name: &str, stream: impl Read + 'a) -> Self {
        let lines = Self::new(name, stream, "utf-8").expect("it is a label");
        Self { checks_start: false, checks_markup: false, ..lines }
    }

    pub(crate) fn allow_markup(&mut self) {
        self.checks_markup = false;
    }

    /// Itself after reading one line, if there is one.
    pub(crate) fn at_first_line(mut self) -> Option<Self> {
        self.advance().ok()?.then_some(self)
    }

    /// Opens a file or an `s3://` object, which may be compressed.
    pub fn open(path: &Path, encoding: &str) -> Result<Self> {
        Self::of_input(Input::open(path, None, None)?, encoding)
    }

    pub(crate) fn of_input(input: Input<'a>, encoding: &str) -> Result<Self> {
        Self::new(&input.name, input.stream, encoding)
    }

    /// The line last read, without its end.
    pub(crate) fn line(&self) -> &str {
        // Files joined with `cat` have a BOM at the start of each part.
        self.text[self.line.clone()].trim_start_matches('\u{feff}').trim_end_matches('\r')
    }

    /// The end of the line last read. A last line that has none gets that of the line before.
    pub(crate) fn line_end(&self) -> &'static str {
        if self.is_crlf { "\r\n" } else { "\n" }
    }

    /// Up to `count` whole lines after the line last read, without moving on.
    pub(crate) fn peek(&mut self, count: usize) -> Result<&str> {
        let (mut length, mut found) = (0, 0);
        while found < count {
            let rest = &self.text[self.unread..];
            match rest[length..].find('\n') {
                Some(place) => (length, found) = (length + place + 1, found + 1),
                None if self.state == State::Ended => (length, found) = (rest.len(), count),
                None if self.state == State::Malformed || rest.len() > MAX_PEEK_BYTES => break,
                None => self.decode()?,
            }
        }
        Ok(&self.text[self.unread..self.unread + length])
    }

    /// Starts to keep a copy of each line that is read.
    pub(crate) fn keep_copy(&mut self) {
        self.copy.get_or_insert_default();
    }

    /// Where `last`, which is the last line or lines read, starts in the copy.
    pub(crate) fn start_in_copy(&self, last: &str) -> usize {
        self.copy.as_ref().map_or(0, |copy| copy.len() - self.line_end().len() - last.len())
    }

    /// Takes the copy so far, and starts a new one.
    pub(crate) fn take_copy(&mut self) -> String {
        self.copy.replace(String::new()).unwrap_or_default()
    }

    /// An error about the line last read.
    pub(crate) fn error(&self, message: impl Display) -> Error {
        Error::at_line(&self.file, self.number, message)
    }

    /// Moves to the next line, if there is one. It waits for no more input than that line.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        self.line = self.unread..self.unread;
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
        if !is_last {
            self.is_crlf = self.text[self.line.clone()].ends_with('\r');
        }
        self.check(is_last)?;
        if self.checks_markup && !self.line().trim().is_empty() {
            self.checks_markup = false;
            kinds::by_first_line(self.line()).map_or(Ok(()), |kind| Err(self.error(kind)))?;
        }
        if let Some(mut copy) = self.copy.take() {
            copy.extend([self.line(), self.line_end()]);
            check_held(copy.len()).map_err(|cause| self.error(cause))?;
            self.copy = Some(copy);
        }
        Ok(true)
    }

    /// Moves to the next line that is not blank.
    pub(crate) fn advance_to_text(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.line().trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// All of the file, whose lines may be of any length.
    pub fn whole(&mut self) -> Result<String> {
        self.max_bytes = MAX_FILE_BYTES;
        self.keep_copy();
        while self.advance()? {}
        Ok(self.take_copy())
    }

    fn check(&self, is_last: bool) -> Result<()> {
        let line = self.line();
        if line.len() > self.max_bytes {
            return Err(self.error(format_args!("the line is over {} MiB", self.max_bytes >> 20)));
        }
        // UTF-16 without a BOM passes for most other encodings, but for its NULs.
        let has_nul = line.contains('\0');
        if has_nul || (is_last && self.state == State::Malformed) {
            return Err(self.undecodable(has_nul));
        }
        if self.number == 1 && is_last && self.text[self.line.clone()].matches('\r').count() > 1 {
            return Err(self.error("its lines end in CR alone; save the file with LF or CRLF"));
        }
        Ok(())
    }

    fn undecodable(&self, has_nul: bool) -> Error {
        let nul = if has_nul { "a NUL character, so " } else { "" };
        if self.must_be_unicode {
            return self.error(format_args!("{nul}not UTF-8 text; save the file as UTF-8"));
        }
        self.error(format_args!(
            "{nul}not {} text; give the file's `encoding:` (or --encoding), such as utf-8, latin1, \
             gb18030 or utf-16le",
            self.decoder.encoding().name()
        ))
    }

    /// Drops the text before the line last read, and decodes one more buffer.
    fn decode(&mut self) -> Result<()> {
        let dropped = self.line.start;
        self.text.drain(..dropped);
        (self.line, self.unread) = (0..self.line.len(), self.unread - dropped);
        let bytes = match self.stream.fill_buf() {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => return Ok(()),
            Err(cause) => return Err(Error::Io { file: self.file.clone(), cause }),
        };
        if std::mem::take(&mut self.checks_start)
            && let Some(kind) = kinds::by_start(bytes)
        {
            return Err(Error::in_file(self.file.as_ref(), kind));
        }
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

/// Refuses to hold more than this many bytes of one file in memory.
pub(crate) fn check_held(bytes: usize) -> Result<(), &'static str> {
    match bytes {
        0..=MAX_FILE_BYTES => Ok(()),
        _ => Err("this format is read whole, up to 1 GiB a file; split the file"),
    }
}

/// Every line, empty ones too.
impl Iterator for Lines<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().map(|found| found.then(|| self.line().to_owned())).transpose()
    }
}
