//! Everything but the weights that defines a model.

use std::ops::RangeInclusive;

use mmt_spec::{Context, ContextEncoder, Head, Languages, SpecialTokens};
use serde::{Deserialize, Serialize};

use crate::Architecture;
use crate::row::{MAX_CONTEXT_TURNS, SPECIAL_TOKENS};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub languages: Languages,
    #[serde(flatten)]
    pub architecture: Architecture,
    /// The number of tokens, special ones included.
    pub vocabulary_size: usize,
    /// The digest of the tokenizer that it was trained with.
    pub vocabulary_sha256: String,
    pub special_tokens: SpecialTokens,
    /// A plain Transformer has none.
    pub context: Option<Context>,
    pub heads: Heads,
}

/// What a model needs to know of its tokenizer.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    /// The number of tokens, special ones included.
    pub size: usize,
    /// The tokenizer's digest.
    pub sha256: String,
    pub special_tokens: SpecialTokens,
}

/// The classifiers of the auxiliary tasks. All losses of one task share its head, as Eq. 14's
/// monolingual and bilingual terms share θ_ud and θ_sd.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heads {
    pub utterance: Option<Head>,
    pub speaker: Option<Head>,
}

impl Config {
    pub fn new(
        languages: Languages,
        architecture: Architecture,
        vocabulary: Vocabulary,
        context: Option<Context>,
        heads: Heads,
    ) -> Self {
        Self {
            languages,
            architecture,
            vocabulary_size: vocabulary.size,
            vocabulary_sha256: vocabulary.sha256,
            special_tokens: vocabulary.special_tokens,
            context,
            heads,
        }
    }

    pub fn architecture(&self) -> Architecture {
        self.architecture.clone()
    }

    pub fn shape(&self) -> &mmt_spec::Model {
        &self.architecture.shape
    }

    /// How many earlier turns the model reads.
    pub fn context_turns(&self) -> usize {
        self.context.map_or(0, |context| context.turns)
    }

    pub(crate) fn encoder(&self) -> Option<ContextEncoder> {
        self.context.map(|context| context.encoder)
    }

    /// How many tokens, counted from the first, take part in the output's softmax.
    ///
    /// A Marian model was trained without `<pad>`, which `transformers` appends to its vocabulary,
    /// and without `<sep>` and `[cls]`, which an import appends. They must take no probability.
    pub fn output_size(&self) -> usize {
        let SpecialTokens { pad, sep, cls, .. } = self.special_tokens;
        let is_appended = |token: &usize| [pad, sep, cls].contains(&(*token as u32));
        self.vocabulary_size - (0..self.vocabulary_size).rev().take_while(is_appended).count()
    }

    /// Refuses what no job could have written, and no model be built from.
    pub fn check(&self) -> Result<(), String> {
        let within = |key: &str, value: usize, range: RangeInclusive<usize>| {
            let problem = || format!("{key} is {value}, not {} to {}", range.start(), range.end());
            range.contains(&value).then_some(()).ok_or_else(problem)
        };
        let mmt_spec::Model { width, ffn, heads, layers, decoder_layers, .. } = *self.shape();
        within("shape.width", width, 1..=1 << 20)?;
        within("shape.ffn", ffn, 1..=1 << 20)?;
        within("shape.layers", layers, 1..=1 << 10)?;
        within("shape.decoder_layers", decoder_layers, 1..=1 << 10)?;
        within("vocabulary_size", self.vocabulary_size, SPECIAL_TOKENS + 1..=1 << 24)?;
        within("context.turns", self.context_turns(), 0..=MAX_CONTEXT_TURNS)?;
        for id in self.special_tokens.ids().into_iter().chain(self.special_tokens.unk) {
            within("a special token", id as usize, 0..=self.vocabulary_size - 1)?;
        }
        let (outputs, SpecialTokens { eos, unk, .. }) = (self.output_size(), self.special_tokens);
        let fewest = SPECIAL_TOKENS + usize::from(unk.is_some()) + 1;
        within("the number of output tokens", outputs, fewest..=self.vocabulary_size)?;
        within("special_tokens.eos", eos as usize, 0..=outputs - 1)?;
        if !self.shape().norm_epsilon.is_normal() || self.shape().norm_epsilon < 0.0 {
            return Err(format!(
                "shape.norm_epsilon is {}, not above 0",
                self.shape().norm_epsilon
            ));
        }
        if !width.is_multiple_of(heads) {
            return Err(format!("shape.heads is {heads}, which does not divide the width {width}"));
        }
        Ok(())
    }
}
