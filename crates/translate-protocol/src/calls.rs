//! The arguments and the answer of each call.
//!
//! Paths are `OsString`s, since JSON can carry those even when they are not UTF-8.

use std::ffi::OsString;
use std::str::FromStr;

use mmt_dialogue::Dialogue;
use mmt_spec::Languages;
use serde::de::{IntoDeserializer, value};
use serde::{Deserialize, Serialize};

/// The most earlier turns that any model reads. A sender need keep no more than these, or twice
/// as many if a reverse model may have to translate some of them, each with its own context.
pub const HISTORY_TURNS: usize = 15;

/// Loads the models that later calls use, in place of any earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// A saved model's folder.
    pub model: OsString,
    /// The folder of a saved model of the opposite direction.
    pub reverse_model: Option<OsString>,
    /// At least 1, which is greedy search.
    pub beam: usize,
    pub length_penalty: f32,
    pub device: Device,
}

impl Load {
    /// One model with greedy search.
    pub fn new(model: OsString, device: Device) -> Self {
        Self { model, reverse_model: None, beam: 1, length_penalty: 0.0, device }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// A GPU, if the build and the machine have one.
    Auto,
    Cpu,
    Cuda,
}

impl FromStr for Device {
    type Err = value::Error;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        Self::deserialize(word.into_deserializer())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    /// What the user must be told, such as that the slow kernels are in use.
    pub warnings: Vec<String>,
}

/// Translates some turns of a dialogue, each with the turns before it as its context.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Translate {
    pub dialogue: Dialogue,
    pub turns: Turns,
    /// Whether the dialogue's translations may be a test set's references. The reverse model then
    /// does not read them while it supplies context, or they would leak into the result.
    pub has_references: bool,
    /// Whether a turn that is longer than a model reads at once is refused. Otherwise it is
    /// translated in parts, however long that takes.
    pub refuses_long_turns: bool,
}

impl Translate {
    /// Asks for a dialogue of a file: every turn that is spoken in the model's source language.
    pub fn file(dialogue: Dialogue) -> Self {
        Self { dialogue, turns: Turns::InSource, has_references: true, refuses_long_turns: false }
    }

    /// Asks for the newest turn of a chat that is going on.
    pub fn newest(dialogue: Dialogue) -> Self {
        Self { dialogue, turns: Turns::Last, has_references: false, refuses_long_turns: false }
    }
}

/// Which turns of a dialogue to translate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Turns {
    /// Those spoken in the model's source language. A sentence pair always counts as one.
    InSource,
    /// The last one, by whichever of the two models reads its language.
    Last,
}

/// The translation of one turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Translation {
    /// The turn's index among all the turns of its dialogue or, for a corpus, of that corpus.
    pub turn: usize,
    /// One line, which is empty only if the turn is.
    pub text: String,
    /// Whether a turn of the other party was left out of the context for want of a translation.
    pub missing_context: bool,
    /// Whether the model never ended the translation, so that the search had to cut it off.
    pub is_cut_off: bool,
}

/// Finds how probable the model holds the reference of each turn in its source language.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Score {
    pub dialogue: Dialogue,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReferenceScore {
    /// The turn's index among all the turns of its dialogue.
    pub turn: usize,
    /// The natural logarithm of the reference's probability, `<eos>` included.
    pub log_probability: f64,
}

/// Turns a published model's folder into a saved model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub folder: OsString,
    pub output: OsString,
    /// The languages as the user names them. Left open, they are the folder's.
    pub source: Option<String>,
    pub target: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Imported {
    pub languages: Languages,
    pub parameters: usize,
    pub vocabulary_size: usize,
}
