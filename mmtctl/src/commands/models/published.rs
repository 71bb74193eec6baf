//! Gets the models that a command is given by their `hf:` names.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use mmt_hub::{Hub, Name, Published};
use mmt_spec::{Languages, files};
use mmt_translate_protocol::{Import, Imported};

use super::worker::Worker;
use crate::failure::{Failure, Result};
use crate::terminal::{note, printable};
use crate::view::bytes_bar;

pub fn warn_of_terms(model: &Published) {
    if model.is_non_commercial() {
        note(format!(
            "warning: the licence of {}, {}, forbids commercial use, also after fine-tuning",
            model.name.repository(),
            licence(model)
        ));
    }
}

pub fn licence(model: &Published) -> String {
    printable(model.licence.as_deref().unwrap_or("none is named"))
}

/// Completes the model in the cache, with a progress bar on a terminal.
pub fn download(hub: &Hub, model: &Published) -> Result {
    let bytes = model.missing_bytes();
    if bytes == 0 {
        return Ok(());
    }
    let (name, size) = (model.name.repository(), HumanBytes(bytes));
    note(format!("Downloading {name} ({size}, licence: {})", licence(model)));
    let bar = bytes_bar(bytes);
    let outcome = hub.download(model, &|done, _| bar.set_position(done));
    bar.finish_and_clear();
    Ok(outcome?)
}

/// Downloads the model, and saves it in `output` for one direction.
pub fn import(
    hub: &Hub,
    model: &Published,
    languages: Languages,
    output: &Path,
) -> Result<Imported> {
    model.check_direction(&languages)?;
    warn_of_terms(model);
    download(hub, model)?;
    Worker::start()?.call(Import {
        folder: model.name.to_string().into(),
        output: output.into(),
        source: Some(languages.source),
        target: Some(languages.target),
    })
}

/// `example` shows the command's options for naming two languages.
pub fn needs_languages(name: &Name, example: &str) -> Failure {
    Failure::Input(format!("{name} has several languages; choose two, as in {example}"))
}

/// Gives the folder of a saved model. A folder stands for itself. A published model is imported
/// for `languages`, or else for its own, and the result is kept for the next time.
pub fn locate(model: &Path, languages: Option<&Languages>) -> Result<PathBuf> {
    let Some(name) = Name::of(model)? else { return Ok(model.into()) };
    let hub = Hub::from_environment()?;
    let model = hub.find(&name)?;
    let languages = languages.cloned().or_else(|| model.only_direction());
    let languages = languages.ok_or_else(|| needs_languages(&name, "--languages en,de"))?;
    // Another version of mmt may import the same files in another way.
    let folder = (Hub::assets().join("mmt").join(env!("CARGO_PKG_VERSION")))
        .join(model.name.repository())
        .join(model.name.revision())
        .join(languages.to_string().replace(|c: char| !c.is_alphanumeric(), "-"));
    let is_there = || folder.join(files::MODEL_CONFIG).exists();
    if !is_there() {
        // An import appears whole or not at all, so it is no failure if another command was faster.
        import(&hub, &model, languages, &folder)
            .map(drop)
            .or_else(|failure| if is_there() { Ok(()) } else { Err(failure) })?;
    }
    Ok(folder)
}
