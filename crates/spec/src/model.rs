//! The Transformer's shape.

use serde::{Deserialize, Serialize};

/// A preset with the job's overrides applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenModel")]
pub struct Model {
    pub width: usize,
    pub ffn: usize,
    pub heads: usize,
    /// Of the encoder, and as many again of the decoder.
    pub layers: usize,
    /// On embeddings and sublayer outputs.
    pub dropout: f32,
    pub attention_dropout: f32,
    pub relu_dropout: f32,
    pub norm: Norm,
    /// Whether the output projection is the embedding matrix.
    pub tie_output: bool,
}

/// Whether layer normalisation comes after a sublayer's residual sum, or before the sublayer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Norm {
    #[default]
    Post,
    Pre,
}

impl Default for Model {
    fn default() -> Self {
        WrittenModel::default().into()
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Preset {
    #[default]
    Base,
    Big,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a model such as {preset: base}")]
struct WrittenModel {
    preset: Preset,
    width: Option<usize>,
    ffn: Option<usize>,
    heads: Option<usize>,
    layers: Option<usize>,
    dropout: Option<f32>,
    attention_dropout: f32,
    relu_dropout: f32,
    norm: Norm,
    tie_output: bool,
}

impl From<WrittenModel> for Model {
    fn from(written: WrittenModel) -> Self {
        let (width, ffn, heads, dropout) = match written.preset {
            Preset::Base => (512, 2048, 8, 0.1),
            Preset::Big => (1024, 4096, 16, 0.3),
        };
        Self {
            width: written.width.unwrap_or(width),
            ffn: written.ffn.unwrap_or(ffn),
            heads: written.heads.unwrap_or(heads),
            layers: written.layers.unwrap_or(6),
            dropout: written.dropout.unwrap_or(dropout),
            attention_dropout: written.attention_dropout,
            relu_dropout: written.relu_dropout,
            norm: written.norm,
            tie_output: written.tie_output,
        }
    }
}
