//! Makes a run of a model, by having it translate the test set.

use std::path::Path;

use mmt_dialogue::{Dialogue, Turn};
use mmt_evaluation::{Search, TestSet};
use mmt_spec::{Languages, files, hub_name};
use mmt_translate_protocol::{Device, Load};

use crate::commands::models::published::locate;
use crate::commands::models::worker::Worker;
use crate::commands::models::{Direction, Summary};
use crate::failure::{Failure, Result};
use crate::terminal::{note, one_line};

pub fn is_model(path: &Path) -> bool {
    hub_name(path).is_some() || path.join(files::MODEL_CONFIG).is_file()
}

/// The direction that a model has of itself.
pub fn languages(model: &Path) -> Result<Languages> {
    Ok(Summary::read(&locate(model, None)?)?.languages)
}

/// Gives a line for each reference. `lines` are the sources of a test set that has no dialogues.
pub fn translate(
    model: &Path,
    test: &TestSet,
    lines: Option<&[String]>,
    wanted: &Languages,
    Search { beam, length_penalty, protect }: Search,
) -> Result<Vec<String>> {
    let refuse = |problem| Failure::Input(format!("{}: {problem}", model.display()));
    let folder = locate(model, Some(wanted))?;
    let direction = Direction::of(&Summary::read(&folder)?, Some(wanted)).map_err(refuse)?;
    let source = &direction.languages.source;
    let of_line = |text: &String| {
        let turn = Turn { language: source.clone(), text: text.clone(), ..Turn::default() };
        Dialogue::chat(String::new(), vec![turn])
    };
    let mut dialogues = match (&test.chats, lines) {
        (Some(chats), _) => chats.dialogues.clone(),
        (None, Some(lines)) => lines.iter().map(of_line).collect(),
        (None, None) => return Err(refuse("it needs the text to translate; give --source".into())),
    };
    dialogues
        .iter_mut()
        .try_for_each(|it| it.match_languages(&direction.languages))
        .map_err(refuse)?;

    note(one_line(&format!("Translating {} with {}", test.name(), model.display())));
    let mut worker = Worker::start()?;
    worker.load(Load {
        beam,
        length_penalty,
        protect,
        ..Load::new(folder.into(), Device::Auto)
    })?;
    let answers = worker.call_all(dialogues.iter().map(|it| direction.spoken_turns(it.clone())))?;
    let lines = dialogues.iter().zip(&answers).flat_map(|(dialogue, answer)| {
        let line = |turn| answer.iter().find(|it| it.turn == turn).map(|it| it.line().to_string());
        dialogue.spoken_turns(source).map(move |turn| line(turn).unwrap_or_default())
    });
    Ok(lines.collect())
}
