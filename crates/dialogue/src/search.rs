//! Looks for some words anywhere in a file, also in the rows and columns that no reader takes.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};
use std::path::Path;

use encoding_rs::{
    BIG5, EUC_KR, Encoding, GB18030, SHIFT_JIS, UTF_8, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
};
use memchr::memmem::Finder;
use quick_xml::escape;
use zip::ZipArchive;

use crate::error::{Error, Result};
use crate::formats::parquet;
use crate::input::Input;
use crate::kinds::Container;
use crate::unpack::{Limit, as_damage, unpack};

const BLOCK_BYTES: u64 = 1 << 20;
/// A packed workbook in a packed tar takes four levels.
const MAX_DEPTH: usize = 4;
/// UTF-8, and the older encodings in which spreadsheets are often saved.
const ENCODINGS: [&Encoding; 8] =
    [UTF_8, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, GB18030, BIG5, SHIFT_JIS, EUC_KR];

/// Some words, in each of the ways in which a file may spell them.
pub struct TextSearch(Vec<Finder<'static>>);

impl TextSearch {
    pub fn new(text: &str) -> Self {
        let mut spellings = BTreeSet::new();
        for text in escapings(text) {
            let encoded = ENCODINGS.iter().map(|encoding| encoding.encode(&text));
            spellings.extend(encoded.filter(|(.., lossy)| !lossy).map(|(it, ..)| it.into_owned()));
            for in_order in [u16::to_le_bytes, u16::to_be_bytes] {
                spellings.insert(text.encode_utf16().flat_map(in_order).collect());
            }
        }
        Self(spellings.iter().map(|bytes| Finder::new(bytes).into_owned()).collect())
    }

    /// Whether the words are among these bytes, as they stand.
    pub fn is_in_bytes(&self, mut bytes: impl Read) -> io::Result<bool> {
        let longest = self.0.iter().map(|finder| finder.needle().len()).max().unwrap_or(0);
        let mut block = Vec::new();
        while bytes.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            if self.is_in_block(&block) {
                return Ok(true);
            }
            // The words may begin at the end of this block.
            block.drain(..block.len().saturating_sub(longest));
        }
        Ok(false)
    }

    /// The same for a user's file, which is unpacked if its first bytes show that it is packed.
    pub fn is_in_file(&self, name: &str, file: impl Read, stored_bytes: u64) -> Result<bool> {
        self.is_in(Input::of_stream(name, file, Limit::new(stored_bytes, None)), 0)
    }

    fn is_in_block(&self, block: &[u8]) -> bool {
        self.0.iter().any(|finder| finder.find(block).is_some())
    }

    fn is_in(&self, mut input: Input, depth: usize) -> Result<bool> {
        let (name, limit) = (input.name.clone(), input.limit.clone());
        let failed = |cause: io::Error| Error::io(Path::new(&name))(as_damage(cause));
        let is_inside = |stream: &mut dyn Read| {
            self.is_in(Input::of_stream(&name, stream, limit.clone()), depth + 1)
        };
        let mut is_found = false;
        match Container::of(&input.start()?) {
            None => is_found = self.is_in_bytes(input.stream).map_err(failed)?,
            Some(_) if depth == MAX_DEPTH => {
                let cause = format_args!("it is packed over {MAX_DEPTH} times");
                return Err(Error::in_file(name.as_ref(), cause));
            }
            Some(Container::Packed(_, extension)) => {
                let unpacked = unpack(extension, input.stream, &limit, depth == 0);
                is_found = is_inside(&mut unpacked.map_err(failed)?)?;
            }
            Some(Container::Tar) => {
                let mut archive = tar::Archive::new(input.stream);
                let mut entries = archive.entries().map_err(failed)?;
                while !is_found && let Some(entry) = entries.next() {
                    is_found = is_inside(&mut entry.map_err(failed)?)?;
                }
            }
            Some(Container::Zip) => {
                let archive = ZipArchive::new(BufReader::new(input.into_file()?));
                let mut archive = archive.map_err(|cause| failed(cause.into()))?;
                let mut indices = 0..archive.len();
                while !is_found && let Some(index) = indices.next() {
                    let entry = archive.by_index(index).map_err(|cause| failed(cause.into()))?;
                    is_found = is_inside(&mut limit.guard(entry))?;
                }
            }
            Some(Container::Parquet) => {
                parquet::each_text(input, &mut |it| is_found |= self.is_in_block(it.as_bytes()))?;
            }
        }
        Ok(is_found)
    }
}

/// The text itself, and as CSV, XML and JSON write it.
fn escapings(text: &str) -> BTreeSet<String> {
    let quoted = serde_json::Value::from(text).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let in_ascii = |escape: fn(u16) -> String| -> String {
        let unit = |unit| if unit < 0x80 { char::from(unit as u8).into() } else { escape(unit) };
        json.encode_utf16().map(unit).collect()
    };
    let jsons = [
        json.to_owned(),
        in_ascii(|unit| format!("\\u{unit:04x}")),
        in_ascii(|unit| format!("\\u{unit:04X}")),
    ];
    let mut escapings = BTreeSet::from([text.into(), text.replace('"', "\"\"")]);
    escapings.extend([escape::escape(text), escape::partial_escape(text)].map(String::from));
    // PHP and pandas escape slashes too.
    escapings.extend(jsons.into_iter().flat_map(|json| [json.replace('/', "\\/"), json]));
    escapings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_across_the_border_of_two_blocks() {
        let [there, absent] = ["Straße 9", "Straße 8"].map(TextSearch::new);
        for before in BLOCK_BYTES as usize - 9..=BLOCK_BYTES as usize {
            let contents = " ".repeat(before) + "Straße 9 and more";
            assert!(there.is_in_bytes(contents.as_bytes()).unwrap());
            assert!(!absent.is_in_bytes(contents.as_bytes()).unwrap());
        }
    }
}
