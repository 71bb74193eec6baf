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
    /// Where the translations in the context came from, if the model reads context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextOrigin>,
    /// If those were a model's, these are the scores with the corpus's own in their place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gold_context: Option<Box<Scores>>,
    /// The scores without the turns that the model met in training. A job that trains nothing
    /// cannot tell which those are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen: Option<UnseenScores>,
    /// How many links, numbers, codes and the like came through, if the sources have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spans: Option<SpanCounts>,
    /// How often a German translation chose as its reference did, where that depends on context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub discourse: Option<DiscourseScores>,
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

/// A kind of choice is left out if the references have no case of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiscourseScores {
    /// *Du* or *Sie*.
    pub formality: Option<Choices>,
    /// The gender of *it*.
    pub pronouns: Option<Choices>,
    /// A noun that an earlier turn used.
    pub terms: Option<Choices>,
}

/// A case is neither right nor wrong if the translation does without the word.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    /// The right ones, as a percentage of the right and the wrong.
    pub accuracy: f64,
    pub cases: u64,
    pub right: u64,
    pub wrong: u64,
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
    /// A `concat` model's own translations, and the other party's turns as they were written, with
    /// the translations of any reverse model.
    Own,
    /// Gold where the corpus had it, and otherwise the reverse model's. Only release 0.1 gave this.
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
