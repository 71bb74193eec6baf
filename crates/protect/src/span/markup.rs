//! Finds HTML, XLIFF and Markdown, and the marks that lay out lines.

use std::collections::HashMap;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

use super::found::{Found, Kind};
use super::plain;
use crate::numbers::Numbers;
use crate::text::regex;

/// The elements of HTML and XLIFF that no sentence runs into or out of.
const BLOCKS: &str = "address article aside blockquote body br button caption dd details div dl \
    dt figcaption figure file footer form group h1 h2 h3 h4 h5 h6 head header hr html label li \
    main meta nav note ol option p pre script section seg-source segment select source style \
    summary table target tbody td tfoot th thead title tr trans-unit ul unit xliff";
/// The elements whose content is code.
const VERBATIM: &str = "bpt code ept it kbd ph pre samp script style var";

regex!(TAG = r"<!--(?:[^<]|<[^!]|<![^-])*?-->|<!\[CDATA\[|\]\]>|<[!?][A-Za-z][^<>]*>"
    r#"|<(/?)([A-Za-z][A-Za-z0-9:_.-]*)(?:\s+[A-Za-z_:@][^\s<>="']*"#
    r#"(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>"']+))?)*\s*(/?)>"#);
regex!(UNTRANSLATED = r#"translate\s*=\s*["']?no|notranslate|mtype\s*=\s*["']protected"#);
regex!(ENTITY = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});");
regex!(LINE_MARKS = r"(?m)^[ \t]*(?:(?:[-*+–—]|[0-9]{1,3}[.)]|\(?[a-z0-9]\)|#{1,6}|\[[ xX]\]"
    r"|\[\^?[^\]\s]+\]:)[ \t]+|[>•‣◦·][ \t]*)+");
regex!(TABLE_ROW = r"(?m)^[ \t]*\|.*\|");
regex!(LINE_BREAK = r"[\n\r\x0b\x0c\u{85}\u{2028}\u{2029}]");

pub(super) fn find(found: &mut Found) {
    let (code, pairs) = markdown(found.text);
    code.into_iter().for_each(|(range, kind)| found.add(range, kind));
    html(found);
    // The stars and underscores within a link or a placeholder mark nothing.
    let mut others = Found::new(found.text);
    if !pairs.is_empty() {
        plain::links(&mut others);
        plain::placeholders(&mut others);
    }
    for [open, close] in pairs {
        let is_marking = found.text[open.clone()].ends_with('[') || others.is_free(&open);
        // The stars of 2*3*4 are times signs.
        let is_digit = |c: char| c.is_ascii_digit();
        let is_product = found.text[open.clone()].starts_with('*')
            && found.text[..open.start].ends_with(is_digit)
            && found.text[open.end..].starts_with(is_digit);
        if is_marking && !is_product && found.is_free(&open) && found.is_free(&close) {
            let pair = open.start;
            found.add(open, Kind::Open(pair));
            found.add(close, Kind::Close(pair));
        }
    }
}

type Pair = [Range<usize>; 2];

/// Gives what Markdown leaves as it is, and the two ends of what it marks.
fn markdown(text: &str) -> (Vec<(Range<usize>, Kind)>, Vec<Pair>) {
    let (mut whole, mut pairs) = (Vec::new(), Vec::new());
    if !text.contains(['*', '_', '~', '`', '[']) {
        return (whole, pairs);
    }
    // Where the last event ended, which is where a link's text ends once the link does.
    let mut reached = 0;
    let mut links = Vec::new();
    for (event, range) in Parser::new_ext(text, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
        let Range { start, end } = range;
        let mut mark = |width: usize| pairs.push([start..start + width, end - width..end]);
        match &event {
            Event::Code(_) => whole.push((range, Kind::Opaque)),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                whole.push((range, Kind::Block));
            }
            Event::Start(Tag::Emphasis) => mark(1),
            Event::Start(Tag::Strong) => mark(2),
            Event::Start(Tag::Strikethrough) => {
                mark(if text[start..].starts_with("~~") { 2 } else { 1 });
            }
            Event::Start(Tag::Link { link_type, .. } | Tag::Image { link_type, .. }) => {
                let has_text = matches!(link_type, LinkType::Inline | LinkType::Reference);
                links.push(has_text);
            }
            Event::End(pulldown_cmark::TagEnd::Link | pulldown_cmark::TagEnd::Image) => {
                let inside = start + if text[start..].starts_with('!') { 2 } else { 1 };
                let has_text = links.pop() == Some(true) && (inside + 1..end).contains(&reached);
                match has_text.then(|| text[reached..end].find(']')).flatten() {
                    Some(at) => pairs.push([start..inside, reached + at..end]),
                    None => whole.push((range, Kind::Opaque)),
                }
            }
            _ => {}
        }
        reached = if matches!(event, Event::Start(_)) { start } else { end };
    }
    (whole, pairs)
}

struct Element {
    tag: Range<usize>,
    name: String,
    /// The tag that ends it.
    end: Option<Range<usize>>,
}

/// Chats hold fragments, which an HTML parser would mend. So tags are only paired by their names.
fn html(found: &mut Found) {
    let mut elements: Vec<Element> = Vec::new();
    let mut unclosed = HashMap::<String, Vec<usize>>::new();
    for parts in TAG.captures_iter(found.rest()) {
        let part = |at: usize| parts.get(at).map_or("", |part| part.as_str());
        let (tag, name) = (parts.get_match().range(), part(2).to_ascii_lowercase());
        let same_name = unclosed.entry(name.clone()).or_default();
        if let Some(start) = same_name.pop_if(|_| !part(1).is_empty()) {
            elements[start].end = Some(tag);
            continue;
        }
        if part(1).is_empty() && part(3).is_empty() && !name.is_empty() {
            same_name.push(elements.len());
        }
        elements.push(Element { tag, name, end: None });
    }

    for Element { tag, name, end } in elements {
        let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
        let is_block = is_in(BLOCKS) || name.is_empty();
        let is_verbatim = is_in(VERBATIM) || UNTRANSLATED.is_match(&found.text[tag.clone()]);
        // XLIFF's pairs of separate elements get no partner, so they keep their order.
        let alone = match name.as_str() {
            _ if is_block => Kind::Block,
            "bpt" | "bx" | "sc" | "sm" => Kind::Open(tag.start),
            "ept" | "ex" | "ec" | "em" => Kind::Close(tag.start),
            _ if found.text[tag.clone()].starts_with("</") => Kind::Close(tag.start),
            _ => Kind::Opaque,
        };
        match end {
            None => found.add(tag, alone),
            Some(end) if is_verbatim => found.cover(tag.start..end.end, alone),
            Some(end) => {
                let pair = tag.start;
                found.add(tag, if is_block { Kind::Block } else { Kind::Open(pair) });
                found.add(end, if is_block { Kind::Block } else { Kind::Close(pair) });
            }
        }
    }
}

pub(super) fn entities(found: &mut Found) {
    let text = found.text;
    for range in found.matches(&ENTITY) {
        let meant = Parser::new(&text[range.clone()]).find_map(|event| match event {
            Event::Text(meant) => meant.chars().next(),
            _ => None,
        });
        let is_in_word = text[..range.start].ends_with(char::is_alphabetic)
            && text[range.end..].starts_with(char::is_alphabetic);
        let letter = meant.filter(|&c| c.is_alphabetic() || is_in_word && "'’".contains(c));
        found.add(range, letter.map_or(Kind::Opaque, Kind::Letter));
    }
}

pub(super) fn line_marks(found: &mut Found, numbers: &Numbers) {
    let text = found.text;
    let has_lines = text.trim().contains('\n');
    for marks in LINE_MARKS.find_iter(text) {
        // In German, "5. Mai" and a lone "2. Stock" start with an ordinal.
        let is_ordinal = marks.as_str().trim_end().ends_with('.')
            && numbers.has_ordinal_dot()
            && (!has_lines || numbers.leading_month(&text[marks.end()..]).is_some());
        if !is_ordinal {
            found.add(marks.range(), Kind::Layout);
        }
    }
    for row in TABLE_ROW.find_iter(text) {
        for (at, _) in row.as_str().match_indices('|') {
            found.add(row.start() + at..row.start() + at + 1, Kind::Layout);
        }
    }
    LINE_BREAK.find_iter(text).for_each(|it| found.add(it.range(), Kind::Layout));
}
