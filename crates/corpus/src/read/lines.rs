//! From bytes to numbered lines of text. Every reader starts here.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::{Error, Result};

const MAX_LINE_BYTES: usize = 16 << 20;

/// Only LF and CRLF end a line. A lone CR, U+0085 or U+2028 would put parallel files out of step.
pub(super) struct Lines<'a> {
    pub file: String,
    /// Of the line last read, from 1.
    pub number: usize,
    pub max_bytes: usize,
    stream: Box<dyn BufRead + 'a>,
}

impl<'a> Lines<'a> {
    pub fn new(file: &str, stream: impl BufRead + 'a) -> Self {
        Self { file: file.into(), number: 0, max_bytes: MAX_LINE_BYTES, stream: Box::new(stream) }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let (name, file) = (path.display().to_string(), File::open(path).map_err(Error::io(path))?);
        Ok(if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            Self::new(&name, BufReader::new(MultiGzDecoder::new(file)))
        } else {
            Self::new(&name, BufReader::new(file))
        })
    }

    /// An error about the line last read.
    pub fn error(&self, message: impl Display) -> Error {
        Error::at_line(&self.file, self.number, message)
    }

    pub fn next_with_text(&mut self) -> Result<Option<String>> {
        self.find(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty())).transpose()
    }

    fn read(&mut self) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        let mut bounded = self.stream.by_ref().take(self.max_bytes as u64 + 1);
        let length = (bounded.read_until(b'\n', &mut bytes))
            .map_err(|cause| Error::Io { file: self.file.clone(), cause })?;
        if length == 0 {
            return Ok(None);
        }
        self.number += 1;
        if length > self.max_bytes {
            return Err(self.error(format_args!("the line is over {} MiB", self.max_bytes >> 20)));
        }
        // UTF-16 without a BOM passes for UTF-8, but for its NULs.
        let Some(line) = str::from_utf8(&bytes).ok().filter(|line| !line.contains('\0')) else {
            return Err(self
                .error("not UTF-8 text; save the file as UTF-8, or name it .gz if it is gzipped"));
        };
        if self.number == 1 && !line.ends_with('\n') && line.matches('\r').count() > 1 {
            return Err(self.error("its lines end in CR alone; save the file with LF or CRLF"));
        }
        // Files joined with `cat` have a BOM at the start of each part.
        Ok(Some(line.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']).to_owned()))
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
