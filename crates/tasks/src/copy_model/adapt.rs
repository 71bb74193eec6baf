//! Makes the model that a job starts from ready for the job's languages and text.

use std::path::Path;

use mmt_convert::Imported;
use mmt_spec::Adapt;
use mmt_tokenizer::Adaptation;
use mmt_train::{Error, Event, Inputs, Result};

/// Only such a vocabulary has an unknown token. One that mmt has learnt spells any text, and holds
/// no language but those of its job.
pub(super) fn has_published_vocabulary(model: &Imported) -> bool {
    model.model.config().special_tokens.unk.is_some()
}

/// Whether adapting could change the model. If not, its files stay as they are.
pub(super) fn is_needed(model: &Imported, adapt: &Adapt) -> bool {
    let config = model.model.config();
    has_published_vocabulary(model)
        || (adapt.both_directions && !config.both_directions)
        || !config.languages.is_same_direction(&adapt.languages)
}

/// Gives the model the job's prompts, and the characters of its training text. `name` is what the
/// job calls the model.
pub(super) fn adapt(
    model: Imported,
    name: &Path,
    adapt: &Adapt,
    inputs: &Inputs,
    report: &(dyn Fn(Event) + Sync),
) -> Result<Imported> {
    let mut texts = Vec::new();
    if has_published_vocabulary(&model) {
        let progress = &|done, total| report(Event::Progress { done, total });
        texts = mmt_prepare::training_texts(adapt, inputs, progress)?;
    }
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let adaptation = Adaptation { languages: &adapt.languages, texts: &texts, trim: adapt.trim };
    // A job that only evaluates a two-way model must leave it able to supply its own context.
    let both_directions = adapt.both_directions || model.model.config().both_directions;
    let before = model.tokenizer.size();
    let model =
        model.adapt(&adaptation, both_directions).map_err(|error| Error::in_file(name, error))?;
    let after = model.tokenizer.size();
    if after != before {
        report(Event::Log(format!("the vocabulary had {before} tokens, and now has {after}")));
    }
    Ok(model)
}
