//! The task that learns the tokenizer.

use std::path::Path;

use mmt_dialogue::normalize::{Punctuation, normalize};
use mmt_dialogue::{Meter, Progress, Reader, Result, Turn};
use mmt_spec::files::TOKENIZER;
use mmt_spec::{Languages, Role, VocabularyTask};
use mmt_tokenizer::{Bpe, Tokenizer};

use super::{Done, Inputs, input, reading_work};
use crate::{fingerprint::Fingerprint, text_sample::TextSample};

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
    let mut sample: TextSample = TextSample::default();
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
                    sample.offer(|| {
                        if normalizes { normalize(text, punctuation) } else { text.into() }
                    });
                }
                Ok(())
            })?;
        }
        // After reading, so that a change during it is caught too.
        Fingerprint::verify(fingerprint, sources, progress)?;
    }
    let (used, offered) = (sample.texts.len(), sample.offered);
    let mut bpe = Bpe::learn(&sample.texts, task.size, progress)?;
    bpe.normalizes = normalizes_any;
    let tokenizer = Tokenizer::from(bpe);
    tokenizer.save(&output.join(TOKENIZER))?;
    Ok(Done::saying(format!("learnt {} tokens from {used} of {offered} texts", tokenizer.size())))
}
