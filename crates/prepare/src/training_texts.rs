//! The text to which a published model's vocabulary is adapted.

use std::collections::HashSet;

use mmt_dialogue::{Meter, Progress, Reader, Result};
use mmt_spec::{Adapt, Role};

use crate::fingerprint::{Fingerprint, reading_work};
use crate::task::{Inputs, input};
use crate::text_sample::TextSample;

/// Gives an even sample of the training text of both languages. Words are added to it, so that it
/// has every character of the corpora, however rare.
pub fn training_texts(adapt: &Adapt, inputs: &Inputs, progress: Progress) -> Result<Vec<String>> {
    let mut sample: TextSample<()> = TextSample::new();
    let (mut characters, mut first_words) = (HashSet::new(), Vec::new());
    for (name, sources) in &adapt.corpora {
        let fingerprint = input(inputs, Role::Fingerprint(name.clone()))?;
        let meter = Meter::start(reading_work(fingerprint, sources)?, progress);
        for source in sources {
            let reader = Reader::new(source, Some(&adapt.languages));
            Reader { meter: Some(&meter), ..reader }.scan(|dialogue| {
                let sides = dialogue.turns.iter().map(|turn| turn.sides(&adapt.languages.source));
                for text in sides.flatten().filter(|text| !text.is_empty()) {
                    sample.offer(text, ());
                    for word in text.split(' ') {
                        let known = characters.len();
                        characters.extend(word.chars());
                        if characters.len() > known {
                            first_words.push(word.to_owned());
                        }
                    }
                }
                Ok(())
            })?;
        }
        Fingerprint::verify(fingerprint, sources, progress)?;
    }
    Ok(sample.texts.into_iter().map(|(text, ())| text).chain(first_words).collect())
}
