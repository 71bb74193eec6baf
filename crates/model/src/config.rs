//! Everything but the weights that defines a model, and its `config.json`.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use mmt_spec::{Activation, Context, ContextEncoder, Head, Languages, Norm, SpecialTokens, files};
use serde::{Deserialize, Serialize};

use crate::row::{MAX_CONTEXT_TURNS, SPECIAL_TOKENS};
use crate::{Architecture, Error, Result};

/// Of a saved model's folder as a whole.
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub languages: Languages,
    #[serde(with = "SavedShape")]
    pub shape: mmt_spec::Model,
    /// With the special tokens.
    pub vocabulary_size: usize,
    /// The digest of the tokenizer that it was trained with.
    pub vocabulary_sha256: String,
    pub special_tokens: SpecialTokens,
    /// None for a plain Transformer.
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

/// Unlike a job file, a saved model takes nothing from a preset: a lost key is an error.
#[derive(Serialize, Deserialize)]
#[serde(remote = "mmt_spec::Model", deny_unknown_fields)]
struct SavedShape {
    width: usize,
    ffn: usize,
    heads: usize,
    layers: usize,
    decoder_layers: usize,
    dropout: f32,
    attention_dropout: f32,
    relu_dropout: f32,
    norm: Norm,
    norm_epsilon: f32,
    activation: Activation,
    tie_output: bool,
    output_bias: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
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
            shape: architecture.shape,
            vocabulary_size: vocabulary.size,
            vocabulary_sha256: vocabulary.sha256,
            special_tokens: vocabulary.special_tokens,
            context,
            heads,
        }
    }

    pub fn architecture(&self) -> Architecture {
        self.shape.clone().into()
    }

    pub fn shape(&self) -> &mmt_spec::Model {
        &self.shape
    }

    /// How many earlier turns the model reads.
    pub fn context_turns(&self) -> usize {
        self.context.map_or(0, |context| context.turns)
    }

    pub(crate) fn encoder(&self) -> Option<ContextEncoder> {
        self.context.map(|context| context.encoder)
    }

    /// Reads the config of the model in `dir`.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(files::MODEL_CONFIG);
        let text = fs::read_to_string(&path).map_err(|cause| Error::io(&path, cause))?;
        let json = text.trim_start_matches('\u{feff}');
        let foreign = |cause| Error::invalid(&path, format!("not an mmt model's config: {cause}"));

        // The version comes first, since another one may have other keys.
        let Versioned { format_version, content: () } =
            serde_json::from_str(json).map_err(foreign)?;
        if format_version != FORMAT_VERSION {
            let problem = format!(
                "has format version {format_version}, and this mmt reads version \
                 {FORMAT_VERSION}; use the mmt that wrote it"
            );
            return Err(Error::invalid(&path, problem));
        }
        let config: Self = serde_json::from_str(json).map_err(foreign)?;
        config.check().map_err(|problem| Error::invalid(&path, problem))?;
        Ok(config)
    }

    pub(crate) fn write(&self, dir: &Path) -> Result<()> {
        let path = dir.join(files::MODEL_CONFIG);
        let versioned = Versioned { format_version: FORMAT_VERSION, content: self };
        let json = serde_json::to_string_pretty(&versioned).expect("a config is plain data");
        fs::write(&path, json + "\n").map_err(|cause| Error::io(&path, cause))
    }

    /// Refuses what no job could have written, and no model be built from.
    pub fn check(&self) -> Result<(), String> {
        let within = |key: &str, value: usize, range: RangeInclusive<usize>| {
            let problem = || format!("{key} is {value}, not {} to {}", range.start(), range.end());
            range.contains(&value).then_some(()).ok_or_else(problem)
        };
        let mmt_spec::Model { width, ffn, heads, layers, decoder_layers, .. } = self.shape;
        within("shape.width", width, 1..=1 << 20)?;
        within("shape.ffn", ffn, 1..=1 << 20)?;
        within("shape.layers", layers, 1..=1 << 10)?;
        within("shape.decoder_layers", decoder_layers, 1..=1 << 10)?;
        within("vocabulary_size", self.vocabulary_size, SPECIAL_TOKENS + 1..=1 << 24)?;
        within("context.turns", self.context_turns(), 0..=MAX_CONTEXT_TURNS)?;
        for id in self.special_tokens.ids() {
            within("a special token", id as usize, 0..=self.vocabulary_size - 1)?;
        }
        if !self.shape.norm_epsilon.is_normal() || self.shape.norm_epsilon < 0.0 {
            return Err(format!("shape.norm_epsilon is {}, not above 0", self.shape.norm_epsilon));
        }
        if !width.is_multiple_of(heads) {
            return Err(format!("shape.heads is {heads}, which does not divide the width {width}"));
        }
        Ok(())
    }
}
