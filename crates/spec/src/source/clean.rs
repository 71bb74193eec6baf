//! What is done to a source's text before training.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is done to a source's text before training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "cleaning such as {max_words: 80}")]
pub struct Clean {
    /// Whether repeated turns are dropped. By default, only repeated sentence pairs are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deduplicate: Option<bool>,
    /// Drops turns with more words than this on either side; 0 sets no limit. By default, sentence
    /// pairs may have 80 words, and chat turns any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_words: Option<usize>,
    /// Whether the text that the model reads is normalised. By default it is, except for an
    /// imported model. The text that the model learns to write never is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normalize: Option<bool>,
    /// Turns on the usual filters for pairs from the web: `max_ratio: 3`, `drop_copies` and
    /// `check_language`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub crawled: bool,
    /// Drops a turn if one side has over this many times the words of the other; 0 sets no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_ratio: Option<f64>,
    /// Whether a turn is dropped if its two sides have the same letters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_copies: Option<bool>,
    /// Whether a turn is dropped if a side is clearly not in its language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_language: Option<bool>,
}

/// A longer sentence pair is most often a misaligned paragraph.
const MAX_PAIR_WORDS: usize = 80;
const MAX_CRAWLED_RATIO: f64 = 3.0;

impl Clean {
    /// The most words on one side of a sentence pair, or else of a chat's turn.
    pub fn word_limit(&self, is_pair: bool) -> Option<usize> {
        self.max_words.or(is_pair.then_some(MAX_PAIR_WORDS)).filter(|&most| most > 0)
    }

    pub fn ratio_limit(&self) -> Option<f64> {
        self.max_ratio.or(self.crawled.then_some(MAX_CRAWLED_RATIO)).filter(|&most| most > 0.0)
    }

    pub fn drops_copies(&self) -> bool {
        self.drop_copies.unwrap_or(self.crawled)
    }

    pub fn checks_language(&self) -> bool {
        self.check_language.unwrap_or(self.crawled)
    }
}
