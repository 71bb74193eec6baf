//! Gets a job's model from the Hugging Face Hub.

use std::io;
use std::path::Path;

use mmt_convert::{Imported, NamedLanguages};
use mmt_hub::{Hub, Name};
use mmt_spec::{CopyModelTask, Languages};
use mmt_train::{Error, Event, Result};

/// The name of `model` with a commit as its revision, or `None` for a saved model's folder.
///
/// `mmtctl` has already pinned most names, but not those in a sweep's values.
pub(super) fn pin(model: &Path) -> Result<Option<String>> {
    let pin = || match Name::of(model)? {
        Some(name) if !name.is_pinned() => Ok(Some(Hub::from_environment()?.find(&name)?.name)),
        name => Ok(name),
    };
    Ok(pin().map_err(of_hub)?.map(|name| name.to_string()))
}

/// Downloads the model that [`pin`] named, unless the cache has it, and converts it.
pub(super) fn import(
    task: &CopyModelTask,
    name: &str,
    report: &(dyn Fn(Event) + Sync),
) -> Result<Imported> {
    let download = || {
        let name = Name::of(name.as_ref())?.expect("the fingerprint holds a published name");
        let hub = Hub::from_environment()?;
        let model = hub.find(&name)?;
        let direction = model.direction_for(task)?.clone();
        hub.download(&model, &|done, total| report(Event::Progress { done, total }))?;
        Ok((model, direction))
    };
    let (model, Languages { source, target }) = download().map_err(of_hub)?;
    let licence = model.licence.as_deref().unwrap_or("none is named");
    report(Event::Log(format!("importing {} (licence: {licence})", model.name)));
    let languages = NamedLanguages { source: Some(source), target: Some(target) };
    let imported = mmt_convert::read(&model.folder, languages);
    Ok(imported
        .map_err(|error| Error::in_file(&task.folder, error))?
        .with_published(model.record()))
}

/// Another attempt, perhaps on another worker, may reach the Hub.
fn of_hub(error: mmt_hub::Error) -> Error {
    match error {
        mmt_hub::Error::Invalid(problem) => Error::Invalid(problem),
        other => Error::Io { path: "download".into(), cause: io::Error::other(other) },
    }
}
