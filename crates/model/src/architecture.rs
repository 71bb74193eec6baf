//! What a Transformer computes, as data.
//!
//! A job file sets only the shape, which task keys hash. The other choices reach a job in the
//! `config.json` of the model that it starts from, so a new one changes no task key. Give a new
//! field `#[serde(default)]`, with today's behaviour as its default, and saved models still load.

use mmt_ops::Sinusoids;
use mmt_spec::{Activation, Model as Shape, Norm};
use serde::{Deserialize, Serialize};

/// The sizes of a model, and the choices that tell one family of models from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    #[serde(with = "SavedShape")]
    pub shape: Shape,
    pub embedding_scale: EmbeddingScale,
    pub positions: Positions,
    pub attention_scale: AttentionScale,
    pub biases: Biases,
}

/// What a token's embedding is multiplied by, before its position is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EmbeddingScale {
    SqrtWidth,
    One,
}

/// How a model tells where in its sentence a token stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Positions {
    /// Sines and cosines take turns, as in Vaswani et al.
    InterleavedSinusoids,
    /// All sines come before all cosines, as in Marian.
    ConcatenatedSinusoids,
}

/// What the dot product of a query and a key is multiplied by, before the softmax.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttentionScale {
    InverseSqrtHeadSize,
    One,
}

/// Which parts of a layer add a bias. The shape's `output_bias` speaks for the output projection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Biases {
    pub attention: bool,
    pub feed_forward: bool,
    pub norm: bool,
}

/// Gives the Transformer of Vaswani et al., which is what a job trains from scratch.
impl From<Shape> for Architecture {
    fn from(shape: Shape) -> Self {
        Self {
            shape,
            embedding_scale: EmbeddingScale::SqrtWidth,
            positions: Positions::InterleavedSinusoids,
            attention_scale: AttentionScale::InverseSqrtHeadSize,
            biases: Biases { attention: true, feed_forward: true, norm: true },
        }
    }
}

impl Architecture {
    /// Keeps the family's choices, and takes the sizes and dropout rates from `shape`.
    pub fn with_shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub(crate) fn head_size(&self) -> usize {
        self.shape.width / self.shape.heads
    }

    pub(crate) fn embedding_factor(&self) -> f32 {
        match self.embedding_scale {
            EmbeddingScale::SqrtWidth => (self.shape.width as f32).sqrt(),
            EmbeddingScale::One => 1.0,
        }
    }

    pub(crate) fn sinusoids(&self) -> Sinusoids {
        match self.positions {
            Positions::InterleavedSinusoids => Sinusoids::Interleaved,
            Positions::ConcatenatedSinusoids => Sinusoids::Concatenated,
        }
    }

    /// Gives what attention divides its scores by.
    pub(crate) fn attention_temperature(&self) -> f64 {
        match self.attention_scale {
            AttentionScale::InverseSqrtHeadSize => (self.head_size() as f64).sqrt(),
            AttentionScale::One => 1.0,
        }
    }
}

/// Unlike a job file, a saved model takes nothing from a preset: a lost key is an error.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Shape", deny_unknown_fields)]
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
