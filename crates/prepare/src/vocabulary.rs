//! The task that learns the tokenizer.

use std::path::Path;

use mmt_dialogue::normalize::{Punctuation, normalize};
use mmt_dialogue::{Meter, Progress, Reader, Result, Turn};
use mmt_spec::files::TOKENIZER;
use mmt_spec::{Languages, Role, VocabularyTask};
use mmt_tokenizer::{Bpe, Tokenizer};
use rayon::prelude::*;

use crate::fingerprint::{Fingerprint, reading_work};
use crate::task::{Done, Inputs, input};
use crate::text_sample::TextSample;

/// Learns from a sample of the text of both languages. Its model will read normalised text, unless
/// all the sources say otherwise.
pub fn vocabulary(
    task: &VocabularyTask,
    inputs: &Inputs,
    output: &Path,
    progress: Progress,
) -> Result<Done> {
    let Languages { source: from, target: to } = &task.languages;
    let punctuation = [from, to].map(|language| Punctuation::of(language));
    let mut sample: TextSample<_> = TextSample::new();
    let mut normalizes_any = false;
    for (name, sources) in &task.corpora {
        let fingerprint = input(inputs, Role::Fingerprint(name.clone()))?;
        let meter = Meter::start(reading_work(fingerprint, sources)?, progress);
        for source in sources {
            let normalizes = source.clean.normalize != Some(false);
            normalizes_any |= normalizes;
            let reader =
                Reader { meter: Some(&meter), ..Reader::new(source, Some(&task.languages)) };
            reader.scan(|dialogue| {
                let sides = |turn| Turn::sides(turn, from).into_iter().zip(punctuation);
                let texts = dialogue.turns.iter().flat_map(sides);
                for (text, punctuation) in texts.filter(|(text, _)| !text.is_empty()) {
                    sample.offer(text, normalizes.then_some(punctuation));
                }
                Ok(())
            })?;
        }
        // After reading, so that a change during it is caught too.
        Fingerprint::verify(fingerprint, sources, progress)?;
    }
    let (used, offered) = (sample.texts.len(), sample.offered);
    let texts: Vec<_> = sample.texts.into_par_iter().map(with_both_spellings).collect();
    let mut bpe = Bpe::learn(&texts, task.size, progress)?;
    bpe.normalizes = normalizes_any;
    let tokenizer = Tokenizer::from(bpe);
    tokenizer.save(&output.join(TOKENIZER))?;
    Ok(Done::logging(format!("learnt {} tokens from {used} of {offered} texts", tokenizer.size())))
}

/// Gives a text as it was typed, followed by the words that normalising spells otherwise.
///
/// A model writes the one spelling and reads the other, so it needs tokens for both. Both languages
/// are treated alike, so that the same vocabulary serves both directions.
fn with_both_spellings((mut text, punctuation): (String, Option<Punctuation>)) -> String {
    let normal = punctuation.map(|punctuation| normalize(&text, punctuation));
    if let Some(normal) = normal.filter(|normal| *normal != text) {
        let respelled = normal.split(' ').filter(|word| !text.contains(word));
        let more: String = respelled.flat_map(|word| [" ", word]).collect();
        text.reserve_exact(more.len());
        text += &more;
    }
    text
}
