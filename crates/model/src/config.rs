//! Everything but the weights that defines a model.

use std::ops::RangeInclusive;

use mmt_ops::MAX_BUCKETS;
use mmt_spec::{
    Context, ContextEncoder, Head, Languages, MAX_CONTEXT_TURNS, Published, SpecialTokens,
};
use serde::{Deserialize, Serialize};

use crate::direction::MAX_PROMPT_TOKENS;
use crate::row::SPECIAL_TOKENS;
use crate::{Architecture, Positions, Prompt};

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
    /// Whether it also translates from the target language into the source language.
    #[serde(default)]
    pub both_directions: bool,
    /// What asks for the direction of `languages`.
    #[serde(default)]
    pub prompt: Prompt,
    /// What asks for the opposite direction.
    #[serde(default)]
    pub reverse_prompt: Prompt,
    /// What ends an utterance in place of `<eos>`, where sources have a vocabulary of their own.
    #[serde(default)]
    pub source_end: Option<u32>,
    /// What [`Self::output_size`] is, where the special tokens alone do not tell.
    #[serde(default)]
    pub output_tokens: Option<usize>,
    /// The published model that its weights started from.
    #[serde(default)]
    pub published: Option<Published>,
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
            both_directions: false,
            prompt: Prompt::default(),
            reverse_prompt: Prompt::default(),
            source_end: None,
            output_tokens: None,
            published: None,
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

    /// Whether the decoder continues from the earlier turns in the target language.
    pub fn reads_targets(&self) -> bool {
        self.context.is_some_and(Context::reads_targets)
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
        let appended = (0..self.vocabulary_size).rev().take_while(is_appended).count();
        self.output_tokens.unwrap_or(self.vocabulary_size - appended)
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
        let prompts = [&self.prompt, &self.reverse_prompt];
        for tokens in prompts.map(|it| [[&it.source[..], &it.target], it.tags()].concat()).concat()
        {
            within("the length of a prompt", tokens.len(), 0..=MAX_PROMPT_TOKENS)?;
            for &id in tokens {
                within("a token of a prompt", id as usize, 0..=self.vocabulary_size - 1)?;
            }
        }
        within("source_end", self.source_end.unwrap_or(0) as usize, 0..=self.vocabulary_size - 1)?;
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
        let architecture = &self.architecture;
        if let Some(head_size) = architecture.head_size {
            within("shape.heads", heads, 1..=1 << 10)?;
            within("head_size", head_size, 1..=1 << 10)?;
        } else if !width.is_multiple_of(heads) {
            return Err(format!("shape.heads is {heads}, which does not divide the width {width}"));
        }
        if architecture.gated_ffn && architecture.smooth_activation().is_none() {
            return Err("a gated feed-forward block needs GELU or swish, and not ReLU".into());
        }
        match architecture.positions {
            Positions::Learnt { rows } => {
                within("the number of positions", rows, Positions::FIRST_LEARNT_ROW + 1..=1 << 20)
            }
            Positions::Relative { buckets, max_distance } => {
                within("the number of position buckets", buckets, 4..=MAX_BUCKETS)?;
                within("the largest relative distance", max_distance, buckets / 2 + 1..=1 << 20)
            }
            Positions::FairseqSinusoids => within("shape.width", width, 4..=1 << 20),
            Positions::InterleavedSinusoids | Positions::ConcatenatedSinusoids => Ok(()),
        }
    }
}
