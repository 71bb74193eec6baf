//! Where each key of a YAML text stands.
//!
//! Reading the outline also enforces the limits, and refuses the typos that are valid YAML and
//! that no longer show in the values: to YAML, `{steps: 20,000}` is 20 steps and a key `000`.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScanError, Span, StrInput};

const MAX_DEPTH: usize = 32;
/// With its aliases expanded, a text may have this many values and bytes of text in all.
const MAX_SIZE: usize = 512 << 10;

/// What is wrong with a YAML text.
pub(crate) struct Fault {
    pub line: Option<usize>,
    pub message: String,
}

impl Fault {
    fn at(place: Marker, message: impl Into<String>) -> Self {
        Self { line: Some(place.line()), message: message.into() }
    }

    fn of_syntax(error: &ScanError, text: &str) -> Self {
        let place = *error.marker();
        match error.kind() {
            ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar
            | ErrorKind::TabNotAllowed => {
                // The parser may point at the value before the tab.
                let mut lines = (1..).zip(text.lines()).skip(place.line().saturating_sub(1));
                let line = lines.find(|(_, line)| line.trim_start_matches(' ').starts_with('\t'));
                let line = line.map_or(place.line(), |(number, _)| number);
                Self { line: Some(line), message: "indent with spaces, not tabs".into() }
            }
            ErrorKind::RecursionLimitExceeded => Self::too_deep(place),
            ErrorKind::UnexpectedCharacter { .. } => {
                Self::at(place, error.info() + "; put text that starts so in quotes")
            }
            _ => Self::at(place, error.info()),
        }
    }

    fn too_deep(place: Marker) -> Self {
        Self::at(place, format!("nested over {MAX_DEPTH} levels deep"))
    }
}

/// The line and the outline of each key of a map, or of each item of a list by its number.
#[derive(Default)]
pub(crate) struct Outline(HashMap<String, (usize, Outline)>);

impl Outline {
    pub fn read(text: &str) -> Result<Self, Fault> {
        let mut reader = Reader {
            text,
            parser: Parser::new_from_str(text),
            size: 0,
            anchor_sizes: HashMap::new(),
        };
        let mut outline = None;
        loop {
            match reader.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(outline.unwrap_or_default()),
                (Event::DocumentStart { .. }, span) if outline.is_some() => {
                    let message = "a job file holds one document; remove the `---` between them";
                    return Err(Fault::at(span.start, message));
                }
                (Event::DocumentStart { .. }, _) => {
                    let first = reader.next()?;
                    outline = Some(reader.value(first, 0)?);
                }
                _ => {}
            }
        }
    }

    /// The line that `route` leads to. What came through an alias has the line of that alias.
    pub fn line(&self, route: &[String]) -> Option<usize> {
        let (step, rest) = route.split_first()?;
        let (line, inside) = self.0.get(step)?;
        inside.line(rest).or(Some(*line))
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    size: usize,
    anchor_sizes: HashMap<usize, usize>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fault> {
        let ended = || Fault { line: None, message: "the text ends too early".into() };
        self.parser.next().ok_or_else(ended)?.map_err(|error| Fault::of_syntax(&error, self.text))
    }

    /// Reads the value that starts with `event`.
    fn value(&mut self, (event, span): (Event, Span), depth: usize) -> Result<Outline, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::too_deep(span.start));
        }
        let before = self.size;
        self.size += 1;
        let (anchor, outline) = match event {
            Event::MappingStart { anchor_id, .. } => (anchor_id, self.map(depth + 1)?),
            Event::SequenceStart { anchor_id, .. } => (anchor_id, self.list(depth + 1)?),
            Event::Scalar { value, style, anchor_id, .. } => {
                if style.is_plain() {
                    refuse_dotted_thousands(&value).map_err(|why| Fault::at(span.start, why))?;
                }
                self.size += value.len();
                (anchor_id, Outline::default())
            }
            Event::Alias { anchor_id, .. } => {
                let size = self.anchor_sizes.get(&anchor_id);
                self.size += size.ok_or_else(|| Fault::at(span.start, "an alias of itself"))?;
                (0, Outline::default())
            }
            _ => return Err(Fault::at(span.start, "expected a value")),
        };
        if self.size > MAX_SIZE {
            let message = format!("aliases expand the job past {} KiB", MAX_SIZE >> 10);
            return Err(Fault::at(span.start, message));
        }
        self.anchor_sizes.insert(anchor, self.size - before);
        Ok(outline)
    }

    fn map(&mut self, depth: usize) -> Result<Outline, Fault> {
        let mut keys = HashMap::new();
        loop {
            let (key, place) = match self.next()? {
                (Event::MappingEnd { .. }, _) => return Ok(Outline(keys)),
                (Event::Scalar { value, anchor_id, .. }, span) => {
                    self.anchor_sizes.insert(anchor_id, value.len());
                    (value.into_owned(), span.start)
                }
                (_, span) => return Err(Fault::at(span.start, "a key must be plain text")),
            };
            self.size += key.len();
            let value = self.next()?;
            if matches!(&value.0, Event::Scalar { style, .. } if style.is_omitted()) {
                return Err(Fault::at(place, no_value(&key)));
            } else if keys.contains_key(&key) {
                return Err(Fault::at(place, format!("the key `{key}` is repeated")));
            }
            keys.insert(key, (place.line(), self.value(value, depth)?));
        }
    }

    fn list(&mut self, depth: usize) -> Result<Outline, Fault> {
        let mut items = HashMap::new();
        // The item before, with its text if that is all digits.
        let mut before: Option<(Span, Option<String>)> = None;
        let (mut has_spaces, mut split_number) = (false, None);
        loop {
            let (event, span) = self.next()?;
            let digits = match &event {
                Event::SequenceEnd { .. } => break,
                Event::Scalar { value, style, .. } if style.is_plain() && is_digits(value) => {
                    Some(value.to_string())
                }
                _ => None,
            };
            if let Some((last, last_digits)) = before.replace((span, digits.clone())) {
                let is_tight = last.end.index() + 1 == span.start.index();
                has_spaces |= !is_tight && last.end.line() == span.start.line();
                if let (true, Some(whole), Some(rest)) = (is_tight, last_digits, digits) {
                    split_number.get_or_insert((span.start, format!("{whole},{rest}")));
                }
            }
            let inside = self.value((event, span), depth)?;
            items.insert(items.len().to_string(), (span.start.line(), inside));
        }
        // `[0,1]` is two numbers, but the spaces of `[0,5, 1]` show that its writer meant 0.5.
        match split_number.filter(|_| has_spaces) {
            Some((place, number)) => {
                Err(Fault::at(place, format!("is `{number}` one number or two? {NUMBERS}")))
            }
            None => Ok(Outline(items)),
        }
    }
}

const NUMBERS: &str = "A comma ends a value, so write numbers such as 20000 and 0.2";

fn no_value(key: &str) -> String {
    let remedy = if key.starts_with(|first: char| first.is_ascii_digit()) {
        NUMBERS
    } else if key.contains([':', '=']) {
        "Write a colon and a space between a key and its value"
    } else {
        "Give it one, or write `null` to delete it"
    };
    format!("the key `{key}` has no value. {remedy}")
}

/// `steps: 20.000` would be 20 steps. Other digits after the point are no whole number, and are
/// refused wherever a count is due.
fn refuse_dotted_thousands(text: &str) -> Result<(), String> {
    match text.strip_suffix(".000") {
        Some(whole) if is_digits(whole) && whole.len() <= 3 && !whole.starts_with('0') => {
            Err(format!("`{text}` can be read in two ways; write {whole}000 or {whole}"))
        }
        _ => Ok(()),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
