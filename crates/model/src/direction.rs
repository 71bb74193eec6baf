//! The directions that a model translates in, and the tokens that tell it which one is meant.

use mmt_spec::{Formality, Languages, MAX_TARGET_TOKENS, MAX_UTTERANCE_TOKENS};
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
    /// Only a `concat` model has these, and only for a target language that marks formality.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formality: Option<FormalityTags>,
}

/// The tokens that ask for each form of address. They come before the source's prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FormalityTags {
    pub formal: Vec<u32>,
    pub informal: Vec<u32>,
}

impl Prompt {
    pub fn new(source: Vec<u32>, target: Vec<u32>) -> Self {
        Self { source, target, formality: None }
    }

    /// It is empty if no form is asked for, or the model cannot be asked.
    pub(crate) fn tag(&self, formality: Option<Formality>) -> &[u32] {
        match (&self.formality, formality) {
            (Some(tags), Some(Formality::Formal)) => &tags.formal,
            (Some(tags), Some(Formality::Informal)) => &tags.informal,
            _ => &[],
        }
    }

    pub(crate) fn tags(&self) -> [&[u32]; 2] {
        [Formality::Formal, Formality::Informal].map(|form| self.tag(Some(form)))
    }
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

    /// Gives each direction the tags that its context and its target language call for. `encode`
    /// gives a source's tokens.
    ///
    /// A tag is the form's own words, which a pretrained model already tends to repeat.
    pub fn with_formality_tags<E>(
        mut self,
        encode: impl Fn(&str) -> Result<Vec<u32>, E>,
    ) -> Result<Self, E> {
        let tags = |language: &str, is_learnt: bool| -> Result<_, E> {
            let words = Formality::Formal.words_in(language).filter(|_| is_learnt);
            let Some((formal, informal)) = words.zip(Formality::Informal.words_in(language)) else {
                return Ok(None);
            };
            Ok(Some(FormalityTags { formal: encode(formal)?, informal: encode(informal)? }))
        };
        let (is_concat, Languages { source, target }) = (self.reads_targets(), &self.languages);
        self.prompt.formality = tags(target, is_concat)?;
        self.reverse_prompt.formality = tags(source, is_concat && self.both_directions)?;
        Ok(self)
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

    /// What the decoder reads first: `<bos>` and the target's prompt.
    pub fn decoder_start(&self) -> Vec<u32> {
        [&[self.special_tokens.bos], &self.prompt.target[..]].concat()
    }

    /// The longest utterance that fits in a row beside the prompt and a tag.
    pub fn max_utterance_tokens(&self) -> usize {
        let [formal, informal] = self.prompt.tags().map(<[u32]>::len);
        MAX_UTTERANCE_TOKENS - self.prompt.source.len() - formal.max(informal)
    }

    /// The longest target that fits in a row beside the prompt.
    pub fn max_target_tokens(&self) -> usize {
        MAX_TARGET_TOKENS - self.prompt.target.len()
    }
}
