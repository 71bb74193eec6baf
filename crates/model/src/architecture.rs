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
    /// Where there is none, the heads share the width between them.
    #[serde(default)]
    pub head_size: Option<usize>,
    /// Whether a norm subtracts the mean, as layer norm does and RMS norm does not.
    #[serde(default = "yes")]
    pub centred_norm: bool,
    /// Whether each stack normalises its embeddings.
    #[serde(default)]
    pub embedding_norm: bool,
    /// Whether a feed-forward block multiplies its activations by a second projection of its input.
    #[serde(default)]
    pub gated_ffn: bool,
    /// Whether GELU is approximated with tanh.
    #[serde(default)]
    pub tanh_gelu: bool,
    /// Whether the decoder's top states are divided by √width before the output projection.
    #[serde(default)]
    pub scaled_output: bool,
    #[serde(default)]
    pub context_mixing: ContextMixing,
}

fn yes() -> bool {
    true
}

/// How a context encoder lets the history into the sentence-level model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ContextMixing {
    /// The history takes a share of the layer's attention or of its states, as in the papers.
    #[default]
    Shared,
    /// An attention of its own reads the history, and adds its result to the layer's. That starts
    /// as zero, so a published model translates as it did before.
    Added,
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
    /// These are concatenated too, with the frequencies of M2M-100 and positions that start at 2.
    FairseqSinusoids,
    /// Each stack has a table, as in mBART.
    Learnt { rows: usize },
    /// Self-attention has a bias for each bucket of distances, as in T5.
    Relative { buckets: usize, max_distance: usize },
}

impl Positions {
    /// The row of position 0 in a learnt table. fairseq keeps those before it for padding.
    pub const FIRST_LEARNT_ROW: usize = 2;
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
            head_size: None,
            centred_norm: true,
            embedding_norm: false,
            gated_ffn: false,
            tanh_gelu: false,
            scaled_output: false,
            context_mixing: ContextMixing::Shared,
        }
    }
}

impl Architecture {
    /// Keeps the family's choices, and takes the sizes and dropout rates from `shape`.
    pub fn with_shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub fn head_size(&self) -> usize {
        self.head_size.unwrap_or(self.shape.width / self.shape.heads)
    }

    /// The columns of all heads together, which queries, keys and values each have.
    pub fn attention_width(&self) -> usize {
        self.shape.heads * self.head_size()
    }

    /// The activation of the feed-forward blocks, unless it is ReLU.
    pub(crate) fn smooth_activation(&self) -> Option<mmt_ops::Activation> {
        match self.shape.activation {
            Activation::Relu => None,
            Activation::Gelu if self.tanh_gelu => Some(mmt_ops::Activation::GeluTanh),
            Activation::Gelu => Some(mmt_ops::Activation::Gelu),
            Activation::Swish => Some(mmt_ops::Activation::Swish),
        }
    }

    /// What a word's embedding is multiplied by.
    pub fn embedding_factor(&self) -> f32 {
        match self.embedding_scale {
            EmbeddingScale::SqrtWidth => (self.shape.width as f32).sqrt(),
            EmbeddingScale::One => 1.0,
        }
    }

    pub(crate) fn sinusoids(&self) -> Sinusoids {
        match self.positions {
            Positions::InterleavedSinusoids => Sinusoids::Interleaved,
            Positions::ConcatenatedSinusoids => Sinusoids::Concatenated,
            Positions::FairseqSinusoids => Sinusoids::Fairseq,
            Positions::Learnt { .. } | Positions::Relative { .. } => Sinusoids::Absent,
        }
    }

    /// Gives what attention divides its scores by.
    pub fn attention_temperature(&self) -> f64 {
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
