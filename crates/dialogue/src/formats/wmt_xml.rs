//! The XML of WMT's test sets since 2021. A document has a source, references and systems' outputs,
//! whose segments with the same id are a sentence pair.

use std::collections::{BTreeSet, HashMap};

use super::xml::{Element, Variants, Xml};
use crate::error::Error;
use crate::sink::{Flow, Sink};

pub(super) fn read(mut xml: Xml, sink: &mut Sink) -> Flow {
    let (wanted, mut variants) = (sink.source.translator.as_deref(), Variants::default());
    let (kind, key) = if sink.takes_outputs { ("hyp", "system") } else { ("ref", "translator") };
    let mut authors = BTreeSet::new();
    while let Some(document) = xml.next("dataset", &["doc"])? {
        let (file, line) = (xml.file(), document.line);
        let mut translations = Vec::from_iter(document.elements().filter(|it| it.name == kind));
        authors
            .extend(translations.iter().map(|it| it.attribute(key).unwrap_or_default().to_owned()));
        translations.retain(|it| wanted.is_none() || it.attribute(key) == wanted);
        if sink.takes_outputs && wanted.is_none() && authors.len() > 1 {
            let cause = format!("it has the systems {authors:?}; pick one with --system");
            return Err(Error::at_line(file, line, cause).into());
        }
        // Only the documents of a test suite say that they are one.
        let value = |_, key: &str| {
            xml.inherited(&document, key).or((key == "testsuite").then_some("")).map(String::from)
        };
        if !sink.screen.keeps(file, line, value)? {
            continue;
        }
        let sides = document.child("src").into_iter().chain(translations).map(Side::of);
        let sides: Option<Vec<Side>> = sides.collect();
        let Some([source, translations @ ..]) =
            sides.as_deref().filter(|_| document.child("src").is_some())
        else {
            sink.screen.reject(
                file,
                line,
                "the document lacks a <src>, a `lang`, or an `id` for each <seg>",
            )?;
            continue;
        };
        for segment in &source.segments {
            let mut texts = vec![(source.language, segment.text())];
            for side in translations {
                let text = side.by_id.get(&segment.attribute("id")).map(|it| it.text());
                texts.extend(
                    text.filter(|text| !text.trim().is_empty()).map(|it| (side.language, it)),
                );
            }
            // The first reference in each language counts.
            let mut languages = BTreeSet::new();
            texts.retain(|(language, _)| languages.insert(*language));
            variants.add(file, segment.line, &texts, sink)?;
        }
    }
    let lack = match wanted {
        Some(name) if !authors.contains(name) => format!("no {key} {name:?} among {authors:?}"),
        None if sink.takes_outputs && authors.is_empty() => "it has no <hyp> of any system".into(),
        _ => return variants.finish(xml.file()),
    };
    Err(Error::in_file(xml.file().as_ref(), lack).into())
}

/// A document's source, or one of its translations.
struct Side<'a> {
    language: &'a str,
    segments: Vec<&'a Element>,
    by_id: HashMap<Option<&'a str>, &'a Element>,
}

impl<'a> Side<'a> {
    fn of(element: &'a Element) -> Option<Self> {
        // Early versions of `wmt-wrap` wrote `language`.
        let language = element.attribute("lang").or(element.attribute("language"))?;
        let segments = element.find_all(&|it| it.name == "seg");
        let by_id = HashMap::from_iter(segments.iter().map(|&it| (it.attribute("id"), it)));
        (by_id.len() == segments.len()).then_some(Self { language, segments, by_id })
    }
}
