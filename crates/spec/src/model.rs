//! The Transformer's shape, and the tokens that it adds to text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A preset with the job's overrides applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenModel")]
pub struct Model {
    pub width: usize,
    pub ffn: usize,
    pub heads: usize,
    /// The number of encoder layers.
    pub layers: usize,
    /// The number of decoder layers.
    pub decoder_layers: usize,
    /// The dropout rate on embeddings and on the outputs of sublayers.
    pub dropout: f32,
    pub attention_dropout: f32,
    pub relu_dropout: f32,
    pub norm: Norm,
    pub norm_epsilon: f32,
    pub activation: Activation,
    /// Whether the output projection is the embedding matrix.
    pub tie_output: bool,
    /// Whether the output projection has a bias.
    pub output_bias: bool,
}

/// Whether layer normalisation comes after a sublayer's residual sum, or before the sublayer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Norm {
    #[default]
    Post,
    Pre,
}

/// The activation function of the feed-forward blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    #[default]
    Relu,
    Gelu,
    Swish,
}

/// The ids of the tokens that stand for no text. The default is that of a learnt vocabulary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpecialTokens {
    pub pad: u32,
    /// What the decoder starts from. Marian models start from `pad`.
    pub bos: u32,
    pub eos: u32,
    pub sep: u32,
    pub cls: u32,
    /// What stands for characters that the vocabulary lacks. A learnt vocabulary lacks none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unk: Option<u32>,
}

impl Default for SpecialTokens {
    fn default() -> Self {
        Self { pad: 0, bos: 1, eos: 2, sep: 3, cls: 4, unk: None }
    }
}

impl SpecialTokens {
    /// Lists the tokens that no text encodes to, which leaves out `unk`.
    pub fn ids(self) -> [u32; 5] {
        [self.pad, self.bos, self.eos, self.sep, self.cls]
    }
}

impl Default for Model {
    fn default() -> Self {
        WrittenModel::default().into()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Preset {
    #[default]
    Base,
    Big,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a model such as {preset: base}")]
struct WrittenModel {
    preset: Preset,
    width: Option<usize>,
    ffn: Option<usize>,
    heads: Option<usize>,
    layers: Option<usize>,
    decoder_layers: Option<usize>,
    dropout: Option<f32>,
    attention_dropout: f32,
    relu_dropout: f32,
    norm: Norm,
    norm_epsilon: Option<f32>,
    activation: Activation,
    tie_output: bool,
    output_bias: Option<bool>,
}

impl From<WrittenModel> for Model {
    fn from(written: WrittenModel) -> Self {
        let (width, ffn, heads, dropout) = match written.preset {
            Preset::Base => (512, 2048, 8, 0.1),
            Preset::Big => (1024, 4096, 16, 0.3),
        };
        let layers = written.layers.unwrap_or(6);
        Self {
            width: written.width.unwrap_or(width),
            ffn: written.ffn.unwrap_or(ffn),
            heads: written.heads.unwrap_or(heads),
            layers,
            decoder_layers: written.decoder_layers.unwrap_or(layers),
            dropout: written.dropout.unwrap_or(dropout),
            attention_dropout: written.attention_dropout,
            relu_dropout: written.relu_dropout,
            norm: written.norm,
            norm_epsilon: written.norm_epsilon.unwrap_or(1e-6),
            activation: written.activation,
            tie_output: written.tie_output,
            output_bias: written.output_bias.unwrap_or(!written.tie_output),
        }
    }
}
