//! The tensor half of `mmtctl import`.

use std::path::Path;

use mmt_convert::{Error, NamedLanguages};
use mmt_hub::{Hub, Name};
use mmt_model::Model;
use mmt_translate::protocol::{Import, Imported, Refusal};

/// Turns a published model into a saved model. If it has an `hf:` name, `mmtctl` has downloaded it.
pub fn answer(Import { folder, output, source, target }: Import) -> Result<Imported, Refusal> {
    let (folder, output) = (Path::new(&folder), Path::new(&output));
    let find = || {
        let name = Name::of(folder)?;
        name.map(|name| Hub::from_environment()?.find_cached(&name)).transpose()
    };
    let published = find().map_err(|error| Refusal::Failed(error.to_string()))?;
    let import = || {
        let folder = published.as_ref().map_or(folder, |published| &published.folder);
        let mut imported = mmt_convert::read(folder, NamedLanguages { source, target })?;
        if let Some(published) = &published {
            imported = imported.with_published(published.record());
        }
        // A model that has tags on both sides was trained between all of its languages.
        let config = imported.model.config();
        if !config.reverse_prompt.target.is_empty() {
            imported.model = Model::new(config.clone().with_both_directions(true));
        }
        imported.save(output).map(|()| imported.model)
    };
    match import() {
        Ok(model) => Ok(Imported {
            languages: model.config().languages.clone(),
            parameters: model.parameter_count(),
            vocabulary_size: model.config().vocabulary_size,
        }),
        Err(error @ Error::Input(_)) => Err(Refusal::BadInput(error.to_string())),
        Err(error) => Err(Refusal::Failed(error.to_string())),
    }
}
