//! The directions that a model translates in, and the tokens that tell it which one is meant.

use mmt_spec::{Languages, MAX_TARGET_TOKENS, MAX_UTTERANCE_TOKENS};
use serde::{Deserialize, Serialize};

use crate::Config;

/// The most tokens on either side of a [`Prompt`].
pub(crate) const MAX_PROMPT_TOKENS: usize = 64;

/// The tokens that ask a published model for one direction, such as a task prefix or language tags.
/// The model adds them itself. They are no part of a row, of a loss or of a translation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    /// These come before the utterance.
    pub source: Vec<u32>,
    /// These follow `<bos>`, before the first token that the decoder writes.
    pub target: Vec<u32>,
}

impl Config {
    /// Lists the directions that the model translates in, with that of `languages` first.
    pub fn directions(&self) -> Vec<Languages> {
        let reversed = self.both_directions.then(|| self.languages.reversed());
        [self.languages.clone()].into_iter().chain(reversed).collect()
    }

    pub fn with_both_directions(self, both_directions: bool) -> Self {
        Self { both_directions, ..self }
    }

    /// Takes over what a job cannot say from the `earlier` model that a stage starts from: its
    /// prompts, the order of its vocabulary, and where it was published.
    pub fn continuing(self, earlier: &Self) -> Self {
        let turns_round = earlier.languages.reversed().is_same_direction(&self.languages);
        let Self { prompt, reverse_prompt, source_end, output_tokens, published, .. } =
            if turns_round { earlier.reversed() } else { earlier.clone() };
        Self { prompt, reverse_prompt, source_end, output_tokens, published, ..self }
    }

    pub(crate) fn towards(&self, languages: &Languages) -> Option<Self> {
        let reversed = self.both_directions.then(|| self.reversed());
        let mut configs = [self.clone()].into_iter().chain(reversed);
        configs.find(|config| config.languages.is_same_direction(languages))
    }

    fn reversed(&self) -> Self {
        Self {
            languages: self.languages.reversed(),
            prompt: self.reverse_prompt.clone(),
            reverse_prompt: self.prompt.clone(),
            ..self.clone()
        }
    }

    /// What the decoder reads before it writes: `<bos>` and the target's prompt.
    pub fn decoder_start(&self) -> Vec<u32> {
        [&[self.special_tokens.bos], &self.prompt.target[..]].concat()
    }

    /// The longest utterance that fits in a row beside the prompt.
    pub fn max_utterance_tokens(&self) -> usize {
        MAX_UTTERANCE_TOKENS - self.prompt.source.len()
    }

    /// The longest target that fits in a row beside the prompt.
    pub fn max_target_tokens(&self) -> usize {
        MAX_TARGET_TOKENS - self.prompt.target.len()
    }
}
