//! The settings of protection for one direction, and all that can be done with them.

use std::{ops::Range, sync::Arc};

use mmt_language::Writing;
use mmt_spec::Languages;

use crate::glossary::Glossary;
use crate::layout::Layout;
use crate::message::Message;
use crate::numbers::Numbers;
use crate::pattern::Pattern;
use crate::sentence::{Guard, Shared, Source};
use crate::span::{self, Kind, Span};
use crate::survival::Survival;
use crate::terms::Terms;
use crate::text::is_in_capitals;
use crate::training;

/// It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Protector {
    languages: Languages,
    source_code: String,
    needs_spaces: bool,
    numbers: Numbers,
    terms: Terms,
    patterns: Arc<[Pattern]>,
}

impl Protector {
    pub fn new(languages: &Languages) -> Self {
        let joins =
            |label| matches!(mmt_language::writing(label), Writing::Chinese | Writing::Japanese);
        Self {
            languages: languages.clone(),
            source_code: mmt_language::code(&languages.source).unwrap_or_default(),
            needs_spaces: !joins(&languages.target),
            numbers: Numbers::new(languages),
            terms: Terms::default(),
            patterns: Arc::default(),
        }
    }

    /// Its terms win over those of earlier glossaries, which are shared and not copied.
    pub fn with_glossary(mut self, glossary: &Glossary) -> Self {
        self.terms.add(glossary, &self.languages);
        self
    }

    pub fn with_patterns(self, patterns: &[Pattern]) -> Self {
        Self { patterns: patterns.into(), ..self }
    }

    fn find(&self, text: &str, reads: &dyn Fn(char) -> bool) -> Vec<Span> {
        span::find(text, &self.numbers, &self.terms, &self.patterns, reads)
    }

    /// Splits a turn for a model, which `reads` some characters and `writes` some. A word or a span
    /// with others is masked, and so is copied through.
    pub fn split(
        &self,
        text: &str,
        reads: &dyn Fn(char) -> bool,
        writes: &dyn Fn(char) -> bool,
    ) -> Message {
        let spans = &self.find(text, reads);
        let words = span::gaps(0..text.len(), spans).flat_map(|gap| text[gap].chars());
        let (guard, is_in_capitals) = (Guard::new(text, spans), is_in_capitals(words));
        let shared = Arc::new(Shared { text: text.into(), numbers: self.numbers, guard });
        let source = Source { text, spans, shared, is_in_capitals, reads, writes };
        let (language, has_ordinal_dot) = (&self.source_code, self.numbers.has_ordinal_dot());
        Message::new(&source, &Layout { text, spans, language, has_ordinal_dot }, self.needs_spaces)
    }

    /// Masks the spans that both sides of a training pair have, as [`Protector::split`] would for a
    /// model that `knows` some characters. `seed` picks some pairs without spans to practise on.
    /// It gives `None` for a pair that stays as it is.
    pub fn mask_pair(
        &self,
        source: &str,
        target: &str,
        knows: &dyn Fn(char) -> bool,
        seed: u64,
    ) -> Option<[String; 2]> {
        let texts = [source, target];
        training::mask_pair(texts, texts.map(|text| self.find(text, knows)), knows, seed)
    }

    /// Counts the spans of `source`, and those of them that `output` has once each.
    pub fn survival(&self, source: &str, output: &str) -> Survival {
        Survival::count(source, &self.find(source, &|_| true), &self.numbers, output)
    }
}

/// Where the links, numbers, markup and other spans of a text in any language stand, in order.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let spans = span::find(text, &Numbers::default(), &Terms::default(), &[], &|_| true);
    spans.into_iter().filter(|span| span.kind != Kind::Layout).map(|span| span.range).collect()
}
