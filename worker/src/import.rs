//! The tensor half of `mmtctl import`.

use mmt_convert::{Error, NamedLanguages};
use mmt_translate::protocol::{Import, Imported, Refusal};

/// Turns a published model's folder into a saved model.
pub fn answer(Import { folder, output, source, target }: Import) -> Result<Imported, Refusal> {
    match mmt_convert::import(folder.as_ref(), output.as_ref(), NamedLanguages { source, target }) {
        Ok(model) => Ok(Imported {
            languages: model.config().languages.clone(),
            parameters: model.parameter_count(),
            vocabulary_size: model.config().vocabulary_size,
        }),
        Err(error @ Error::Input(_)) => Err(Refusal::BadInput(error.to_string())),
        Err(error) => Err(Refusal::Failed(error.to_string())),
    }
}
