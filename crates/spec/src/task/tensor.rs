//! The settings of the tasks that compute on a device.

use serde::{Deserialize, Serialize};

use crate::{
    BleuTokenizer, Context, Evaluate, Frozen, Head, Languages, Lora, Model, Optimizer, Ramp,
    Ranking, ShardSum, Sides, Turns, Validate,
};

/// Trains one stage. Parents: `Role::Vocabulary`, a `Role::Corpus` for each corpus of its
/// losses, a `Role::HeldOut` for each of its validation, and the `Role::Model` that it starts
/// from, if any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainTask {
    pub stage: String,
    pub seed: u64,
    pub languages: Languages,
    /// Whether the model learns the opposite direction too. Each `translate` loss and each
    /// validation corpus is then listed again, under its [`Languages::reversed_name`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub both_directions: bool,
    /// The model's shape. Left open, it is that of the saved model which supplies the vocabulary.
    pub model: Option<Model>,
    pub context: Option<Context>,
    pub length: Length,
    pub shards: usize,
    #[serde(default, skip_serializing_if = "ShardSum::is_tree")]
    pub sum: ShardSum,
    /// The losses in the job file's order, without those of weight 0.
    pub losses: Vec<TrainLoss>,
    pub label_smoothing: f32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropout: Option<f32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freeze: Vec<Frozen>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lora: Option<Lora>,
    /// The settings in force, whichever stage set them.
    pub optimizer: Optimizer,
    /// Whether the schedule and Adam's moments start anew. True for the first stage.
    pub restart_optimizer: bool,
    pub validate: Option<Validate>,
    /// The tokeniser of a validation by BLEU. Left open, it is the target language's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bleu_tokenizer: Option<BleuTokenizer>,
}

impl TrainTask {
    /// How many gradients the tree adds when so many `ranks` run the stage.
    pub fn leaves(&self, ranks: usize) -> usize {
        if self.sum.is_tree() { self.shards } else { ranks }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Length {
    Steps(u64),
    /// Passes over the samples of the stage's first loss.
    Epochs(u64),
}

/// A [`crate::Loss`] with nothing left open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainLoss {
    pub name: String,
    pub objective: Objective,
    pub data: Vec<String>,
    pub weight: f64,
    pub ramp: Option<Ramp>,
    /// The most tokens that it puts in one shard.
    pub tokens: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Objective {
    Translate { turns: Turns },
    Utterance { sides: Sides, head: Head },
    Speaker { sides: Sides, head: Head },
}

/// Scores a model. Parents: `Role::Model`, a `Role::Leaks` for each corpus that the job has trained
/// it on, and for each test corpus a `Role::HeldOut` and, with a reverse model, a `Role::Context`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvaluateTask {
    pub languages: Languages,
    /// Its `reverse_model` is left out, as that counts by its weights and not by its path.
    pub settings: Evaluate,
}

/// Translates the other party's turns of a test set, to serve as context. Parents:
/// `Role::HeldOut`, and the `Role::Model` of the opposite direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReverseTask {
    pub corpus: String,
    pub beam: usize,
    pub length_penalty: f32,
}

/// Scores one point of a sweep. Parents: `Role::Model`, and a `Role::HeldOut` for each corpus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValidateTask {
    pub settings: Ranking,
    /// The tokeniser of a ranking by BLEU. Left open, it is the target language's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bleu_tokenizer: Option<BleuTokenizer>,
}

/// Gives one chunk of a corpus its missing language. Parents: `Role::Chunks`, `Role::Model`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TranslateTask {
    /// The chunk's number, from 0.
    pub chunk: usize,
    pub beam: usize,
    pub length_penalty: f32,
}
