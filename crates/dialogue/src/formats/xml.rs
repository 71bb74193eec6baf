//! What the formats in XML share: a reader that holds one unit at a time.
//!
//! It reads no DTD and expands no entity but XML's own, so a file cannot make it open another.

mod variants;

use encoding_rs::Encoding;
use mmt_spec::Source;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesDecl, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

pub(super) use self::variants::Variants;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::lines::{Lines, Text};

const MAX_DEPTH: usize = 64;

pub(super) struct Xml<'a> {
    reader: Reader<Text<'a>>,
    buffer: Vec<u8>,
    /// The elements around the one last given, from the root on. They have no children.
    open: Vec<Element>,
    has_root: bool,
}

/// Names have lost their prefixes, so `xml:lang` is `lang`.
pub(super) struct Element {
    pub name: String,
    pub line: usize,
    attributes: Vec<(String, String)>,
    pub children: Vec<Child>,
}

pub(super) enum Child {
    Text(String),
    Element(Element),
}

enum Token {
    Start(Element),
    Text(String),
    End,
    Other,
    EndOfFile,
}

impl<'a> Xml<'a> {
    pub fn open(mut input: Input<'a>, source: &Source) -> Result<Self> {
        let declared = declared_encoding(&input.start()?).map(Encoding::name);
        let encoding = source.encoding.as_deref().or(declared).unwrap_or("utf-8");
        let mut reader = Reader::from_reader(Text::new(Lines::of_input(input, encoding)?));
        reader.config_mut().expand_empty_elements = true;
        Ok(Self { reader, buffer: Vec::new(), open: Vec::new(), has_root: false })
    }

    pub fn file(&self) -> &str {
        self.reader.get_ref().file()
    }

    /// The next element that has one of these names, whole. The file's root must be `root`.
    pub fn next(&mut self, root: &str, names: &[&str]) -> Result<Option<Element>> {
        loop {
            self.reader.get_mut().start_item();
            match self.token()? {
                Token::Start(element) if self.open.is_empty() && element.name != root => {
                    let name = element.name;
                    return Err(
                        self.error(format!("this XML starts with <{name}>, and not <{root}>"))
                    );
                }
                Token::Start(element) if names.contains(&&*element.name) => {
                    return self.complete(element, self.open.len()).map(Some);
                }
                Token::Start(_) if self.open.len() >= MAX_DEPTH => return Err(self.too_deep()),
                Token::Start(element) => {
                    self.has_root = true;
                    self.open.push(element);
                }
                Token::End => _ = self.open.pop(),
                Token::Text(text)
                    if self.open.is_empty()
                        && !text
                            .trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
                            .is_empty() =>
                {
                    return Err(
                        self.error(format!("text stands outside <{root}>, so this is not its XML"))
                    );
                }
                Token::Text(_) | Token::Other => {}
                Token::EndOfFile if self.has_root && self.open.is_empty() => return Ok(None),
                Token::EndOfFile => {
                    return Err(self.error(format!("the file ends before </{root}>")));
                }
            }
        }
    }

    /// An attribute of the element last given, or else of the nearest one around it that has it.
    pub fn inherited<'e>(&'e self, element: &'e Element, name: &str) -> Option<&'e str> {
        [element].into_iter().chain(self.open.iter().rev()).find_map(|it| it.attribute(name))
    }

    fn complete(&mut self, mut element: Element, depth: usize) -> Result<Element> {
        loop {
            match self.token()? {
                Token::Start(_) if depth >= MAX_DEPTH => return Err(self.too_deep()),
                Token::Start(child) => {
                    element.children.push(Child::Element(self.complete(child, depth + 1)?))
                }
                Token::Text(text) => match element.children.last_mut() {
                    Some(Child::Text(before)) => before.push_str(&text),
                    _ => element.children.push(Child::Text(text)),
                },
                Token::End => return Ok(element),
                Token::Other => {}
                Token::EndOfFile => {
                    return Err(self.error(format!("the file ends before </{}>", element.name)));
                }
            }
        }
    }

    fn token(&mut self) -> Result<Token> {
        self.buffer.clear();
        let line = self.reader.get_ref().line();
        let event = self.reader.read_event_into(&mut self.buffer);
        let token = event.map_err(|cause| cause.to_string()).and_then(|event| token(event, line));
        token.map_err(|cause| self.error(cause))
    }

    fn too_deep(&mut self) -> Error {
        self.error(format!("elements are nested over {MAX_DEPTH} deep"))
    }

    fn error(&mut self, cause: String) -> Error {
        self.reader.get_mut().error(cause)
    }
}

fn token(event: Event, line: usize) -> Result<Token, String> {
    let failed = |cause: &dyn std::fmt::Display| cause.to_string();
    Ok(match event {
        Event::Start(start) => Token::Start(Element::of(&start, line).map_err(|it| failed(&it))?),
        Event::End(_) => Token::End,
        Event::Text(text) => Token::Text(text.xml10_content().map_err(|it| failed(&it))?.into()),
        Event::CData(text) => Token::Text(text.xml10_content().map_err(|it| failed(&it))?.into()),
        Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(|it| failed(&it))? {
            Some(character) => Token::Text(character.into()),
            None => {
                let name = String::from_utf8_lossy(&entity);
                let unknown = || {
                    format!("&{name}; is none of XML's own entities; write the character itself")
                };
                Token::Text(resolve_xml_entity(&name).ok_or_else(unknown)?.into())
            }
        },
        Event::Eof => Token::EndOfFile,
        _ => Token::Other,
    })
}

/// A declaration that can be read as ASCII is not in UTF-16, whatever it says. A BOM overrides it.
fn declared_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(start);
    let content = start.trim_start().strip_prefix("<?")?.split_once("?>")?.0;
    let content = Some(content).filter(|content| content.starts_with("xml "))?;
    let declaration = BytesDecl::from_start(BytesStart::from_content(content, "xml".len()));
    Some(Encoding::for_label_no_replacement(&declaration.encoding()?.ok()?)?.output_encoding())
}

impl Element {
    fn of(start: &BytesStart, line: usize) -> quick_xml::Result<Self> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            attributes.push((text(attribute.key.local_name().as_ref()), value.into_owned()));
        }
        Ok(Self { name: text(start.local_name().as_ref()), line, attributes, children: Vec::new() })
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Its child elements.
    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter_map(|child| match child {
            Child::Element(element) => Some(element),
            Child::Text(_) => None,
        })
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.elements().find(|child| child.name == name)
    }

    /// The outermost elements within it that pass the test.
    pub fn find_all(&self, test: &dyn Fn(&Self) -> bool) -> Vec<&Self> {
        self.elements().flat_map(|it| if test(it) { vec![it] } else { it.find_all(test) }).collect()
    }

    /// Its sentence, without the codes by which TMX and XLIFF stand for a document's formatting.
    pub fn text(&self) -> String {
        let (mut text, mut has_gap) = (String::new(), false);
        self.write(&mut text, &mut has_gap);
        text
    }

    /// `has_gap` says whether a code that may be a line break has come since the last text.
    fn write(&self, text: &mut String, has_gap: &mut bool) {
        for child in &self.children {
            let element = match child {
                Child::Element(element) => element,
                Child::Text(more) => {
                    let joins_words = more.starts_with(char::is_alphanumeric)
                        && text.ends_with(|c: char| !c.is_whitespace());
                    if std::mem::take(has_gap) && joins_words {
                        text.push(' ');
                    }
                    text.push_str(more);
                    continue;
                }
            };
            match &*element.name {
                "bpt" | "ept" | "it" | "ut" | "sub" => {}
                "mrk" if element.attribute("mtype") == Some("x-sdl-deleted") => {}
                "cp" => text.extend(element.attribute("hex").and_then(character)),
                "ph" | "x" => match element.placeholder() {
                    Some(placeholder) => text.push_str(&placeholder),
                    None => *has_gap = true,
                },
                _ => element.write(text, has_gap),
            }
        }
    }

    /// What a lone code stands for, if that is a variable such as `{name}` and not markup.
    fn placeholder(&self) -> Option<String> {
        let given = ["equiv-text", "equiv", "disp"].into_iter().find_map(|it| self.attribute(it));
        let code = given.map_or_else(|| self.text(), String::from);
        let is_markup = code.starts_with(['<', '\\', '&']) || code.starts_with("{\\");
        Some(code).filter(|code| !code.is_empty() && !is_markup)
    }
}

fn character(hex: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(hex, 16).ok()?).filter(|&character| character != '\0')
}
