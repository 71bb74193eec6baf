//! Says what a file is that mmt cannot read as it was asked to, and what to do about it.

const UNPACK: &str = "which mmt does not read; unpack it first";
const EXPORT: &str = "which mmt does not read; export it as CSV or JSON Lines";
const SAVE: &str = "which mmt does not read; save it as xlsx or CSV";
const ALIGN: &str = "which mmt does not read; convert its sentences to TMX, XLIFF or plain text";
const NO_TEXT: &str = "which holds no text";

/// A file that mmt reads, but only under the right name or format.
#[derive(Clone, Copy)]
pub(crate) enum Container {
    /// The packing's name, and its extension.
    Packed(&'static str, &'static str),
    Zip,
    Tar,
    Parquet,
}

impl Container {
    /// What a file that starts with these bytes is.
    pub fn of(start: &[u8]) -> Option<Self> {
        let has = |at: usize, mark: &[u8]| start.get(at..).is_some_and(|it| it.starts_with(mark));
        let signs = [
            (has(0, b"\x1f\x8b"), Self::Packed("gzip", ".gz")),
            (has(0, b"\x28\xb5\x2f\xfd"), Self::Packed("Zstandard", ".zst")),
            (has(0, b"\xfd7zXZ\0"), Self::Packed("xz", ".xz")),
            (has(0, b"BZh") && has(4, b"1AY&SY"), Self::Packed("bzip2", ".bz2")),
            (has(0, b"PK\x03\x04"), Self::Zip),
            (has(257, b"ustar") && has(99, b"\0"), Self::Tar),
            (has(0, b"PAR1\x15"), Self::Parquet),
        ];
        signs.into_iter().find_map(|(fits, container)| fits.then_some(container))
    }
}

/// How other files that are not text start, what they are, and the remedy.
const SIGNATURES: [(&[u8], &str, &str); 15] = [
    (b"\x04\x22\x4d\x18", "packed with LZ4", UNPACK),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", UNPACK),
    (b"Rar!\x1a\x07", "a RAR archive", UNPACK),
    (b"ARROW1\0", "an Arrow file", EXPORT),
    (b"\xff\xff\xff\xff", "an Arrow stream", EXPORT),
    (b"Obj\x01", "an Avro file", EXPORT),
    (b"SQLite format 3\0", "an SQLite database", EXPORT),
    (b"PGDMP\x01", "a dump of PostgreSQL", EXPORT),
    (b"\x80\x04\x95", "a Python pickle", EXPORT),
    (b"\x80\x05\x95", "a Python pickle", EXPORT),
    (b"\xd0\xcf\x11\xe0", "an old Office file (xls or doc), or one with a password", SAVE),
    (b"%PDF-", "a PDF document", ALIGN),
    (b"{\\rtf1", "an RTF document", ALIGN),
    (b"\x89PNG", "an image", NO_TEXT),
    (b"\xff\xd8\xff", "an image", NO_TEXT),
];

/// The same for kinds that only their extension tells apart.
const EXTENSIONS: [(&[&str], &str, &str); 9] = [
    (&["ods", "numbers", "xlsb"], "a spreadsheet other than xlsx", SAVE),
    (&["docx", "odt", "pages"], "a word processor's document", ALIGN),
    (&["pptx", "odp"], "a presentation", ALIGN),
    (&["html", "htm", "epub"], "a web page or an e-book", ALIGN),
    (&["po", "pot", "mo"], "a gettext catalogue", ALIGN),
    (&["srt", "vtt"], "a file of subtitles", ALIGN),
    (&["eml", "mbox", "msg"], "e-mail", EXPORT),
    (&["yaml", "yml"], "YAML", EXPORT),
    (&["sql"], "SQL", EXPORT),
];

/// The refusal for a file that starts with these bytes, if they show that it is not text.
pub(crate) fn by_start(start: &[u8]) -> Option<String> {
    let (kind, remedy) = match Container::of(start) {
        Some(Container::Packed(name, extension)) => {
            return Some(format!("this is packed with {name}, so name it {extension}"));
        }
        Some(Container::Zip) => (
            "a zip archive or an Office document",
            "and not text; mmt reads a corpus from a `path` that ends in .zip or .xlsx",
        ),
        Some(Container::Tar) => {
            ("a tar archive", "and not text; mmt reads a corpus from a `path` that ends in .tar")
        }
        Some(Container::Parquet) => ("Parquet", "which is read as the format `parquet`"),
        None => {
            let &(_, kind, remedy) =
                SIGNATURES.iter().find(|(mark, ..)| start.starts_with(mark))?;
            (kind, remedy)
        }
    };
    Some(format!("this is {kind}, {remedy}"))
}

/// The refusal for a file with this extension, if it is that of a kind which mmt does not read.
pub(crate) fn by_extension(extension: &str) -> Option<String> {
    let (_, kind, remedy) = EXTENSIONS.iter().find(|(known, ..)| known.contains(&extension))?;
    Some(format!("this is {kind}, {remedy}"))
}

/// How files of markup start, what they are, and the remedy. Their tags would pass for sentences.
const MARKUP: [(&[&str], &str, &str); 6] = [
    (&SGML_TAGS, "the SGML of WMT's test sets", "whose two sides are read as `files`"),
    (&["<tmx"], "TMX", "which is read as the format `tmx`"),
    (&["<xliff"], "XLIFF", "which is read as the format `xliff`"),
    (&["<dataset"], "WMT's XML", "which is read as the format `wmt-xml`"),
    (&["<!doctype html"], "a web page", ALIGN),
    (&["<?xml", "<!doctype"], "XML", "of which mmt reads the formats `tmx`, `xliff` and `wmt-xml`"),
];
const SGML_TAGS: [&str; 6] = ["<srcset", "<refset", "<tstset", "<mteval", "<doc ", "<seg id"];

pub(crate) fn starts_with_tag(text: &str, tag: &str) -> bool {
    text.as_bytes().get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag.as_bytes()))
}

/// Whether a document's `tag` starts the text. It has attributes or stands alone, whereas a
/// sentence such as `<dataset> is missing` has a placeholder there.
fn opens_with(text: &str, tag: &str) -> bool {
    let line = text.trim_start().lines().next().unwrap_or_default();
    if !starts_with_tag(line, tag) {
        return false;
    }
    let rest = line[tag.len()..].trim_end();
    let is_longer = !tag.ends_with(' ') && rest.starts_with(char::is_alphanumeric);
    let has_attribute = rest.split('>').next().is_some_and(|inside| inside.contains('='));
    let is_alone = ["", ">"].contains(&rest) || rest.starts_with("><");
    !is_longer && (has_attribute || is_alone || tag.starts_with("<!"))
}

/// The refusal for a file of lines that starts with this one, if it is markup.
pub(crate) fn by_first_line(line: &str) -> Option<String> {
    let opens = |tag: &&str| opens_with(line, tag);
    let (_, kind, remedy) = MARKUP.iter().find(|(tags, ..)| tags.iter().any(opens))?;
    Some(format!("this is {kind}, {remedy}"))
}

/// The text from its first element on, if it is markup.
pub(crate) fn from_root(text: &str) -> Option<&str> {
    let mut rest = text.trim_start();
    while rest.starts_with("<?") || rest.starts_with("<!") {
        let end = if rest.starts_with("<!--") { "-->" } else { ">" };
        let after = rest.split_once(end)?.1;
        rest = &after[after.find('<')?..];
    }
    rest.starts_with('<').then_some(rest)
}

/// Whether the text starts as the files of `mteval` do, in SGML or in XML.
pub(crate) fn is_sgml(start: &str) -> bool {
    from_root(start).is_some_and(|root| SGML_TAGS.iter().any(|tag| opens_with(root, tag)))
}

/// Whether the text starts with XML's declaration, or with the root of a kind that mmt knows.
pub(crate) fn is_markup(start: &str) -> bool {
    [start].into_iter().chain(from_root(start)).any(|text| by_first_line(text).is_some())
}
