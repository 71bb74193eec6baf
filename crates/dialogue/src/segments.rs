//! One side of a corpus: a plain file's lines, or the segments of WMT's SGML.
//!
//! That SGML has bare `&` and `<` in its sentences, so no XML parser reads it. Only its `doc` and
//! `seg` tags are looked for, as `mteval` does.

use quick_xml::escape::unescape;
use quick_xml::events::attributes::Attributes;

use crate::error::{Error, Result};
use crate::kinds::{self, starts_with_tag};
use crate::lines::{Lines, MAX_LINE_BYTES};

/// How far below an XML declaration the first element is looked for.
const PROLOG_LINES: usize = 10;
const MAX_ENTITY_BYTES: usize = 12;

/// The sentences of a file, in order.
pub struct Segments<'a> {
    pub(crate) lines: Lines<'a>,
    /// How many have been read.
    pub(crate) count: usize,
    has_text: bool,
    sgml: Option<Sgml>,
}

#[derive(Default)]
struct Sgml {
    /// Lines that have been read, and how many of their bytes have been searched for segments.
    pending: String,
    searched: usize,
    system: Option<String>,
    document: String,
    id: String,
    text: String,
    /// Whether the file still owes the end tag of a set.
    is_in_set: bool,
    is_in_document: bool,
}

impl<'a> Segments<'a> {
    pub fn new(mut lines: Lines<'a>) -> Self {
        lines.allow_markup();
        Self { lines, count: 0, has_text: false, sgml: None }
    }

    /// The sentence last read.
    pub(crate) fn text(&self) -> &str {
        self.sgml.as_ref().map_or(self.lines.line(), |sgml| &sgml.text)
    }

    /// What SGML calls the sentence last read. A plain line has no name.
    pub fn id(&self) -> Option<&str> {
        self.sgml.as_ref().map(|sgml| &*sgml.id)
    }

    /// Refuses the sentence last read if `other`, the id of its partner, shows them out of step.
    pub fn check_partner(&self, other: Option<&str>) -> Result<()> {
        match self.id().zip(other).filter(|(own, other)| own != other) {
            Some((own, other)) => Err(self.lines.error(format_args!(
                "{own} stands where the other file has {other}; both must have the same order"
            ))),
            None => Ok(()),
        }
    }

    /// Moves to the next sentence, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        let mut is_found = self.sgml.is_some() || self.lines.advance()?;
        if is_found && !self.has_text && !self.lines.line().trim().is_empty() {
            self.has_text = true;
            self.sgml = self.open_sgml()?;
        }
        if let Some(sgml) = &mut self.sgml {
            is_found = sgml.advance(&mut self.lines)?;
        }
        self.count += usize::from(is_found);
        Ok(is_found)
    }

    fn open_sgml(&mut self) -> Result<Option<Sgml>> {
        let Some(refusal) = kinds::by_first_line(self.lines.line()) else { return Ok(None) };
        let pending = format!("{}\n", self.lines.line());
        if !kinds::is_sgml(&format!("{pending}{}", self.lines.peek(PROLOG_LINES)?)) {
            return Err(self.lines.error(refusal));
        } else if self.count > 0 {
            return Err(self.lines.error("blank lines stand before this SGML; remove them"));
        }
        Ok(Some(Sgml { pending, ..Sgml::default() }))
    }
}

impl Sgml {
    fn advance(&mut self, lines: &mut Lines) -> Result<bool> {
        self.text.clear();
        while !self.search().map_err(|cause| lines.error(cause))? {
            self.pending.drain(..self.searched);
            self.searched = 0;
            if self.pending.len() > MAX_LINE_BYTES {
                return Err(lines.error("a segment is never closed"));
            } else if lines.advance()? {
                self.pending.extend([lines.line(), "\n"]);
            } else if self.is_in_set || !self.pending.is_empty() {
                return Err(lines.error("the file ends before its last tag is closed"));
            } else if self.id.is_empty() {
                return Err(lines.error("the file starts as WMT's SGML does, but has no <seg>"));
            } else {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes the next whole segment out of the pending lines, if they have one.
    fn search(&mut self) -> Result<bool, String> {
        loop {
            let rest = &self.pending[self.searched..];
            let between = rest.split('<').next().unwrap_or_default();
            // A document may have a title or a description, but here it would be a lost sentence.
            if !(self.is_in_set || self.is_in_document || between.trim().is_empty()) {
                return Err("the file starts as WMT's SGML does, but this is in no <seg>".into());
            }
            self.searched += between.len();
            let rest = &self.pending[self.searched..];
            let Some((tag, after)) = rest.split_once('>') else { return Ok(false) };
            let name = tag.split(char::is_whitespace).next().unwrap_or_default().to_lowercase();
            match &*name {
                "<seg" => {
                    let (text, length) = match tag.ends_with('/') {
                        true => ("", 0),
                        false => match find_tag(after, "</seg>") {
                            Some(end) => (&after[..end], end + "</seg>".len()),
                            None => return Ok(false),
                        },
                    };
                    let id = attribute(tag, "id").unwrap_or_default();
                    if find_tag(text, "<seg ").is_some() {
                        return Err(format!("segment {id} is never closed"));
                    }
                    self.id = format!("segment {id} of document {:?}", self.document);
                    self.text = decode(&text.trim().replace('\n', " "));
                    self.searched += tag.len() + 1 + length;
                    return Ok(true);
                }
                "<doc" => {
                    self.document = attribute(tag, "docid").unwrap_or_default();
                    self.is_in_document = true;
                }
                "</doc" => self.is_in_document = false,
                "<srcset" | "<refset" | "<tstset" => self.is_in_set = true,
                "</srcset" | "</refset" | "</tstset" => self.is_in_set = false,
                _ => {}
            }
            if let Some(system) = attribute(tag, "sysid").or_else(|| attribute(tag, "refid"))
                && *self.system.get_or_insert_with(|| system.clone()) != system
            {
                return Err(format!(
                    "a second translation, {system:?}, starts here; give each a file"
                ));
            }
            self.searched += tag.len() + 1;
        }
    }
}

fn find_tag(text: &str, tag: &str) -> Option<usize> {
    let mut starts = text.match_indices('<').map(|(start, _)| start);
    starts.find(|&start| starts_with_tag(&text[start..], tag))
}

/// SGML's attributes may lack quotes, and their names may be in capitals.
fn attribute(tag: &str, name: &str) -> Option<String> {
    let mut attributes = Attributes::html(tag, tag.find(char::is_whitespace)?).flatten();
    let found = attributes.find(|it| it.key.as_ref().eq_ignore_ascii_case(name.as_bytes()))?;
    Some(String::from_utf8_lossy(&found.value).into_owned())
}

/// Replaces XML's entities, and leaves any other `&` as it is.
fn decode(text: &str) -> String {
    let mut parts = text.split('&');
    let mut decoded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let entity = part.split_once(';').filter(|(name, _)| name.len() <= MAX_ENTITY_BYTES);
        let meaning = |name| Some(unescape(&format!("&{name};")).ok()?.into_owned());
        match entity.and_then(|(name, rest)| Some((meaning(name)?, rest))) {
            Some((meaning, rest)) => decoded.extend([meaning.as_str(), rest]),
            None => decoded.extend(["&", part]),
        }
    }
    decoded
}

/// Every sentence, empty ones too.
impl Iterator for Segments<'_> {
    type Item = Result<String, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().map(|found| found.then(|| self.text().to_owned())).transpose()
    }
}
