//! XLIFF 1.2 and 2, in which translators get and return their work. Each segment is a sentence pair.

use std::collections::HashMap;

use super::xml::{Element, Variants, Xml};
use crate::sink::{Flow, Sink};

/// In these states of version 1.2, a target is at most a copy of its source.
const UNTRANSLATED: [&str; 2] = ["new", "needs-translation"];

pub(super) fn read(mut xml: Xml, sink: &mut Sink) -> Flow {
    let mut variants = Variants::default();
    while let Some(unit) = xml.next("xliff", &["trans-unit", "unit"])? {
        let segments = match &*unit.name {
            "unit" => unit.elements().filter(|child| child.name == "segment").collect(),
            _ => vec![&unit],
        };
        for segment in segments {
            if xml.inherited(&unit, "translate") == Some("no") {
                sink.screen.skipped.filtered += 1;
            } else {
                read_segment(&xml, &unit, segment, &mut variants, sink)?;
            }
        }
    }
    variants.finish(xml.file())
}

fn read_segment(
    xml: &Xml,
    unit: &Element,
    segment: &Element,
    variants: &mut Variants,
    sink: &mut Sink,
) -> Flow {
    let (file, line, target) = (xml.file(), segment.line, segment.child("target"));
    let value = |_, key: &str| {
        let own = target.into_iter().chain([segment]).find_map(|element| element.attribute(key));
        own.or_else(|| xml.inherited(unit, key)).map(String::from)
    };
    if !sink.screen.keeps(file, line, value)? {
        return Ok(());
    }
    let of_file = |names: [&str; 2]| names.into_iter().find_map(|name| xml.inherited(unit, name));
    let (Some(source), Some(from)) =
        (segment.child("source"), of_file(["source-language", "srcLang"]))
    else {
        return Ok(sink.screen.reject(
            file,
            line,
            "it has no <source>, or its file no source language",
        )?);
    };
    let state = target.and_then(|target| target.attribute("state"));
    let target = target.filter(|_| !state.is_some_and(|state| UNTRANSLATED.contains(&state)));
    let into = target
        .and_then(|it| it.attribute("lang"))
        .or_else(|| of_file(["target-language", "trgLang"]));
    if into.is_none() && target.is_some_and(|target| !target.text().trim().is_empty()) {
        return Ok(sink.screen.reject(
            file,
            line,
            "neither its <target> nor its file names a target language",
        )?);
    }
    sentences(source, segment.child("seg-source"), target).into_iter().try_for_each(
        |[text, translation]| {
            let texts =
                Vec::from_iter([(from, text)].into_iter().chain(into.zip(Some(translation))));
            variants.add(file, line, &texts, sink)
        },
    )
}

/// In version 1.2, a unit may be divided into sentences by marks with the same `mid` on each side.
fn sentences(
    source: &Element,
    divided: Option<&Element>,
    target: Option<&Element>,
) -> Vec<[String; 2]> {
    let is_mark =
        |element: &Element| element.name == "mrk" && element.attribute("mtype") == Some("seg");
    let [marks, partners] =
        [divided, target].map(|side| side.map_or(Vec::new(), |it| it.find_all(&is_mark)));
    if marks.is_empty() || partners.is_empty() {
        return vec![[source.text(), target.map(Element::text).unwrap_or_default()]];
    }
    let partners = HashMap::<_, _>::from_iter(partners.iter().map(|it| (it.attribute("mid"), *it)));
    let pair = |mark: &&Element| {
        [mark.text(), partners.get(&mark.attribute("mid")).map(|it| it.text()).unwrap_or_default()]
    };
    marks.iter().map(pair).collect()
}
