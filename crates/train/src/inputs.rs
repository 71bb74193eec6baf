//! Finds and opens the outputs of a task's parents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mmt_corpus::Corpus;
use mmt_model::Model;
use mmt_spec::{Role, files};
use mmt_tokenizer::Tokenizer;

use crate::{Error, Result};

/// The output folders of a task's parents.
pub type Inputs = BTreeMap<Role, PathBuf>;

pub fn input(inputs: &Inputs, role: Role) -> Result<&Path> {
    let folder = inputs.get(&role).map(PathBuf::as_path);
    folder.ok_or_else(|| Error::Invalid(format!("the task was not given its input {role}")))
}

/// The saved model inside the input.
pub fn model_dir(inputs: &Inputs, role: Role) -> Result<PathBuf> {
    Ok(input(inputs, role)?.join(files::MODEL_DIR))
}

/// The named corpora, each in the `role` that its name gives, as tokens of `tokenizer`.
pub fn open_corpora(
    inputs: &Inputs,
    role: fn(String) -> Role,
    names: &[String],
    tokenizer: &Tokenizer,
) -> Result<Vec<Corpus>> {
    let open = |name: &String| {
        let folder = input(inputs, role(name.clone()))?;
        let corpus = Corpus::open(folder)?;
        if corpus.vocabulary() != tokenizer.digest() {
            let problem =
                format!("corpus {name} was prepared with another vocabulary than the model's");
            return Err(Error::in_file(folder, problem));
        }
        Ok(corpus)
    };
    names.iter().map(open).collect()
}

/// The model as it translates in the direction of the corpus.
pub(crate) fn model_for(model: &Model, corpus: &Corpus) -> Result<Model> {
    let (name, languages) = (corpus.name(), corpus.languages());
    model.towards(&languages).ok_or_else(|| {
        let own = &model.config().languages;
        Error::Invalid(format!("corpus {name} is {languages}, but the model translates only {own}"))
    })
}
