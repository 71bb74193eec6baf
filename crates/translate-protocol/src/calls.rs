//! The arguments and the answer of each call but [`crate::Translate`].
//!
//! Paths are `OsString`s, since JSON can carry those even when they are not UTF-8.

use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;

use mmt_dialogue::Dialogue;
use mmt_protect::{Glossary, Pattern};
use mmt_spec::{Formality, Languages, MAX_CONTEXT_TURNS};
use serde::de::{IntoDeserializer, value};
use serde::{Deserialize, Serialize};

/// The most earlier turns that any model reads. A sender need keep no more than these, or twice
/// as many if a reverse model may have to translate some of them, each with its own context.
pub const HISTORY_TURNS: usize = MAX_CONTEXT_TURNS;

/// The most that [`Load::beam`] and [`Load::mbr`] may be.
pub const MAX_BEAM: usize = 256;
/// The usual [`Load::mbr`].
pub const MBR_CANDIDATES: usize = 12;

/// Loads the models that later calls use, in place of any earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// A saved model's folder.
    pub model: OsString,
    /// The folders of further models of the same vocabulary, which translate together with it.
    pub ensemble: Vec<OsString>,
    /// The folder of a saved model of the opposite direction. A two-way model needs none.
    pub reverse_model: Option<OsString>,
    /// At least 1, which is greedy search.
    pub beam: usize,
    pub length_penalty: f32,
    /// Among so many candidates, the one with the highest expected chrF is chosen: the choice of
    /// minimum Bayes risk. With 0, the likeliest is.
    pub mbr: usize,
    /// Whether links, numbers, markup and layout are sure to come through.
    pub protect: bool,
    /// This needs `protect`.
    pub glossary: Glossary,
    /// What else must come through unchanged. This needs `protect` too.
    pub patterns: Vec<Pattern>,
    /// The form of address in all chats. Left open, each keeps to that of its earlier turns.
    pub formality: Option<Formality>,
    pub device: Device,
    /// With none, it is f32 on a CPU and bf16 on a GPU.
    pub precision: Option<Precision>,
}

impl Load {
    /// One model with greedy search and protection.
    pub fn new(model: OsString, device: Device) -> Self {
        Self {
            model,
            ensemble: Vec::new(),
            reverse_model: None,
            beam: 1,
            length_penalty: 0.0,
            mbr: 0,
            protect: true,
            glossary: Glossary::default(),
            patterns: Vec::new(),
            formality: None,
            device,
            precision: None,
        }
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

/// The number type of a model's matrix products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    F32,
    Bf16,
    /// Only a CPU has it.
    Int8,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    /// What the user must be told, such as that the slow kernels are in use.
    pub warnings: Vec<String>,
    /// The model's own direction, and then the opposite one if that can be translated too.
    pub directions: Vec<Languages>,
    /// For how many turns back the other party's may have to be translated first, as context.
    pub supplied_turns: usize,
    /// For how many turns back a model reads its own translations. It makes again those that a
    /// request lacks.
    pub own_turns: usize,
}

/// Gives up requests. Each is answered at once by [`Refusal::Cancelled`](crate::Refusal::Cancelled),
/// unless its answer was ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    pub ids: Vec<u64>,
}

/// Asks how far the worker has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ping {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pong {
    /// This rises with every step of a search. If it stands still while a translation is awaited
    /// or under way, the model has frozen.
    pub progress: u64,
    /// Whether a batch is under way, even one whose requests have all been cancelled.
    pub is_translating: bool,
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

/// Writes a saved model for another tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub model: OsString,
    pub output: OsString,
    pub tool: Tool,
    /// Without this, a model that reads earlier turns is refused.
    pub drop_context: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Transformers,
    CTranslate2,
}

impl FromStr for Tool {
    type Err = value::Error;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        Self::deserialize(word.into_deserializer())
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Transformers => "transformers",
            Self::CTranslate2 => "CTranslate2",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exported {
    pub directions: Vec<Languages>,
    pub parameters: usize,
    pub dropped_context: bool,
}
