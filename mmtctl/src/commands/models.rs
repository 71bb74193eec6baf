//! The options by which a command is given models to translate with.

mod decoding;
pub mod published;
mod summary;
pub mod worker;

use std::path::{Path, PathBuf};

use mmt_dialogue::Dialogue;
use mmt_spec::Languages;
use mmt_translate_protocol::{Translate, Turns};

pub use self::decoding::Decoding;
pub use self::summary::Summary;
use self::worker::Worker;
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Models {
    /// The folder `model` of a job's output, or a name such as hf:google-t5/t5-small
    #[arg(long, value_name = "MODEL")]
    model: PathBuf,
    /// The direction to translate in, as in de,en [default: the model's own]
    #[arg(long, value_name = "SOURCE,TARGET", value_parser = language_pair)]
    languages: Option<Languages>,
    /// A model of the other direction, for the other party's turns; a two-way model needs none
    #[arg(long, value_name = "MODEL")]
    reverse_model: Option<PathBuf>,
    /// Another model with the same vocabulary, to search together with --model; may be repeated
    #[arg(long, value_name = "MODEL")]
    ensemble: Vec<PathBuf>,
    #[command(flatten)]
    decoding: Decoding,
}

/// What the loaded models can do.
#[derive(Clone)]
pub struct Direction {
    /// The direction that the user wants, in the spelling of the model.
    pub languages: Languages,
    /// Whether that is the opposite of the model's own.
    pub is_reversed: bool,
    /// Whether the opposite direction can be translated too.
    pub is_two_way: bool,
    /// Whether a model reads its own earlier translations.
    pub reads_targets: bool,
}

impl Models {
    /// Starts a worker, and has it load the models.
    pub fn start(&self) -> Result<(Worker, Direction)> {
        let (reverse, wanted) = (self.reverse_model.as_deref(), self.languages.as_ref());
        let load = self.decoding.load(&self.model, reverse, &self.ensemble, wanted)?;
        let mut model = Summary::read(Path::new(&load.model))?;
        model.both_directions |= reverse.is_some();
        let direction = Direction::of(&model, wanted)
            .map_err(|problem| Failure::Input(format!("--languages: {problem}")))?;
        self.decoding.check_glossary(&load, &direction.languages)?;
        let mut worker = Worker::start()?;
        let reads_targets = worker.load(load)?.own_turns > 0;
        Ok((worker, Direction { reads_targets, ..direction }))
    }
}

impl Direction {
    /// The error says what the model translates instead.
    pub fn of(model: &Summary, wanted: Option<&Languages>) -> std::result::Result<Self, String> {
        let own = &model.languages;
        let wanted = wanted.unwrap_or(own);
        model.require(wanted)?;
        let is_reversed = !own.is_same_direction(wanted);
        let languages = if is_reversed { own.reversed() } else { own.clone() };
        Ok(Self { languages, is_reversed, is_two_way: model.both_directions, reads_targets: false })
    }

    /// Asks for the turns of a file's dialogue that are spoken in the source language.
    pub fn spoken_turns(&self, mut dialogue: Dialogue) -> Translate {
        let (languages, is_pair) = (&self.languages, dialogue.is_pair());
        // A sentence pair serves either direction, whichever side its file has first.
        if let Some(turn) = dialogue.turns.first_mut().filter(|_| is_pair)
            && languages.find(&turn.language) == Some(&languages.target)
        {
            let text = turn.translation.take().unwrap_or_default();
            turn.translation = Some(std::mem::replace(&mut turn.text, text));
            turn.language.clone_from(&languages.source);
        }
        let turns = if self.is_reversed { Turns::InTarget } else { Turns::InSource };
        Translate { turns, ..Translate::file(dialogue) }
    }
}

/// Reads a direction such as `en,de`.
pub fn language_pair(text: &str) -> std::result::Result<Languages, &'static str> {
    let is_code = |code: &str| {
        code.starts_with(char::is_alphanumeric)
            && code.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    match Vec::from_iter(text.split(',').map(str::trim))[..] {
        [source, target] if is_code(source) && is_code(target) && source != target => {
            Ok(Languages { source: source.into(), target: target.into() })
        }
        _ => Err("not two languages, as in en,de"),
    }
}
