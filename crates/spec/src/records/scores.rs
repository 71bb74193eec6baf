//! What an evaluation reports.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Scores by the name of the corpus.
pub type Evaluation = IndexMap<String, Scores>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub bleu: f64,
    pub chrf: f64,
    pub ter: f64,
    pub signatures: Signatures,
    /// Where the other party's turns in the context came from, if the model reads context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextOrigin>,
    /// The scores without the turns that the model met in training. A job that trains nothing
    /// cannot tell which those are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen: Option<UnseenScores>,
    /// How many links, numbers, codes and the like came through, if the sources have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spans: Option<SpanCounts>,
    /// How much worse the translations are that the model is least sure of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<ConfidenceScores>,
    /// A few of the translations, to show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
}

/// The scores of those turns of a test set whose source text is not in the job's training data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UnseenScores {
    /// How many turns are unseen. With none, there are no scores.
    pub turns: u64,
    /// How many turns the whole test set was scored on.
    pub out_of: u64,
    pub bleu: Option<f64>,
    pub chrf: Option<f64>,
    pub ter: Option<f64>,
}

/// The spans of a test set's sources that must not change, and how many the translations kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpanCounts {
    pub kept: u64,
    pub out_of: u64,
}

/// The chrF of the least confident tenth of a test set's turns, and that of the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfidenceScores {
    /// The highest confidence in that tenth.
    pub up_to: f32,
    pub chrf_of_tenth: f64,
    pub chrf_of_rest: f64,
}

/// A corpus that was translated, but lacks the references to be scored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unscored {
    pub turns: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextOrigin>,
}

/// Each metric's settings, in sacreBLEU's notation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signatures {
    pub bleu: String,
    pub chrf: String,
    pub ter: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ContextOrigin {
    /// The corpus's own translations.
    Gold,
    /// The translations of the evaluation's `reverse_model`, or else of the model itself if it
    /// translates both ways.
    ReverseModel,
    /// Gold where the corpus has it, and otherwise the reverse model's.
    Mixed,
    /// Some of the context was left out for want of a translation.
    Incomplete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// The earlier turns that the model read, oldest first.
    #[serde(default)]
    pub context: Vec<String>,
    pub source: String,
    pub translation: String,
    pub reference: String,
}
