//! Tests of whole requests, on models that have barely been trained.

mod guarantee;
mod in_order;
mod precision;
mod requests;

use std::path::{Path, PathBuf};

use mmt_dialogue::{Dialogue, Turn};
use mmt_model::{Config, Model};
use mmt_spec::files;

use crate::protocol::{Device, Load, Translate};
use crate::{ChatTranslator, SavedModel, Translation};

/// `trained` knows a few dozen words and spells in bytes. `imported` is a Marian model with random
/// weights, whose vocabulary lacks many characters.
fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released").join(name)
}

/// Saves `trained` again, with a changed config and changed weights.
fn changed(change: impl FnOnce(&mut Config, &mut [f32])) -> tempfile::TempDir {
    let SavedModel { model, mut weights, tokenizer } =
        SavedModel::load(&released("trained")).unwrap();
    let (mut config, folder) = (model.config().clone(), tempfile::tempdir().unwrap());
    change(&mut config, &mut weights);
    Model::new(config).save(folder.path(), &weights).unwrap();
    tokenizer.save(&folder.path().join(files::TOKENIZER)).unwrap();
    folder
}

fn load(model: &Path) -> Load {
    Load { beam: 4, length_penalty: 0.6, ..Load::new(model.into(), Device::Cpu) }
}

fn open(load: &Load) -> ChatTranslator {
    ChatTranslator::load(load).unwrap().0
}

/// Asks for the last of the turns, each of which has its language before its text.
fn chat(turns: &[(&str, &str)]) -> Translate {
    let turn = |&(language, text): &(&str, &str)| Turn {
        language: language.into(),
        text: text.into(),
        ..Turn::default()
    };
    Translate::newest(Dialogue::chat(String::new(), turns.iter().map(turn).collect()))
}

fn english(text: &str) -> Translate {
    chat(&[("en", text)])
}

fn all(
    translator: &mut ChatTranslator,
    requests: impl IntoIterator<Item = Translate>,
) -> Vec<Translation> {
    let answers = translator.translate(requests.into_iter().collect()).unwrap();
    answers.into_iter().flat_map(Result::unwrap).collect()
}

fn one(translator: &mut ChatTranslator, request: Translate) -> Translation {
    all(translator, [request]).remove(0)
}
