//! TMX, in which translation memories are exchanged. Each `tu` is a sentence pair.

use super::xml::{Element, Variants, Xml};
use crate::sink::{Flow, Sink};

pub(super) fn read(mut xml: Xml, sink: &mut Sink) -> Flow {
    let mut variants = Variants::default();
    while let Some(unit) = xml.next("tmx", &["tu"])? {
        if !sink.screen.keeps(xml.file(), unit.line, |_, key| value(&unit, key))? {
            continue;
        }
        // TMX 1.1 has `lang` where later versions have `xml:lang`.
        let texts = (unit.elements().filter(|child| child.name == "tuv"))
            .map(|variant| Some((variant.attribute("lang")?, variant.child("seg")?.text())));
        match texts.collect::<Option<Vec<_>>>() {
            Some(texts) => variants.add(xml.file(), unit.line, &texts, sink)?,
            None => sink.screen.reject(
                xml.file(),
                unit.line,
                "a <tuv> lacks its `xml:lang` or its <seg>",
            )?,
        }
    }
    variants.finish(xml.file())
}

/// An attribute or a `prop` of the unit, or else of one of its variants.
fn value(unit: &Element, key: &str) -> Option<String> {
    [unit].into_iter().chain(unit.elements()).find_map(|element| {
        let is_it = |child: &&Element| child.name == "prop" && child.attribute("type") == Some(key);
        let property = || element.elements().find(is_it).map(Element::text);
        element.attribute(key).map(String::from).or_else(property)
    })
}
