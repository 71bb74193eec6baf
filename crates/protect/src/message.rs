//! A message as its sentences, and the text between them that stays as it is.

use std::ops::Range;

use crate::layout::Layout;
use crate::sentence::{Sentence, Source};

#[derive(Clone, Debug)]
pub struct Message {
    sentences: Vec<Sentence>,
    /// One comes before each sentence, and one after the last.
    between: Vec<String>,
}

impl Message {
    /// `needs_spaces` says that the target sets spaces between sentences, and the source does not.
    pub(crate) fn new(source: &Source, layout: &Layout, needs_spaces: bool) -> Self {
        let (mut sentences, mut between) = (Vec::new(), Vec::new());
        let (mut kept, mut from) = (String::new(), 0);
        let mut keep = |kept: &mut String, Range { start, end }: Range<usize>| {
            kept.push_str(&source.untranslated(from..start));
            from = end;
        };
        for line in layout.lines() {
            let mut is_first = true;
            for part in line {
                let Some(core) = layout.core(&part) else { continue };
                keep(&mut kept, part.start..part.start);
                let is_spaced = kept.ends_with(' ') || source.text[part.start..].starts_with(' ');
                if !std::mem::take(&mut is_first) && needs_spaces && !is_spaced {
                    kept.push(' ');
                }
                keep(&mut kept, core.clone());
                between.push(std::mem::take(&mut kept));
                sentences.push(Sentence::new(source, core));
            }
        }
        keep(&mut kept, source.text.len()..source.text.len());
        between.push(kept);
        Self { sentences, between }
    }

    /// What a model is to translate, in order. A message without words has nothing.
    pub fn sentences(&self) -> &[Sentence] {
        &self.sentences
    }

    /// Gives the translation of the message, from the [restored](crate::Checker::restore) one of each
    /// sentence.
    pub fn assemble(&self, outputs: &[impl AsRef<str>]) -> String {
        assert_eq!(outputs.len(), self.sentences.len(), "each sentence has one output");
        let mut text = String::new();
        for (output, before) in outputs.iter().zip(&self.between) {
            // These marks have their space built in.
            if before != " " || !text.ends_with(['。', '！', '？']) {
                text.push_str(before);
            }
            text.push_str(output.as_ref());
        }
        text + &self.between[self.sentences.len()]
    }
}
