//! What Marian, M2M-100 and mBART share, since `transformers` models them all on BART.

use mmt_model::{Architecture, ContextMixing, EmbeddingScale, Positions};
use mmt_spec::{Activation, Model as Shape, Norm};
use mmt_tokenizer::Layout;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Names;

pub(super) const WORDS: [&str; 3] = [
    "model.shared.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
];
pub(super) const OUTPUT_BIAS: Names = &[("output.bias", &["final_logits_bias"])];
pub(super) const LAST_NORMS: Names = &[("*.norm.*", &["model.*.layer_norm.*"])];
pub(super) const LAYERS: Names = &[
    (
        "*.*.attention.qkv.*",
        &[
            "model.*.layers.*.self_attn.q_proj.*",
            "model.*.layers.*.self_attn.k_proj.*",
            "model.*.layers.*.self_attn.v_proj.*",
        ],
    ),
    ("*.*.attention.output.*", &["model.*.layers.*.self_attn.out_proj.*"]),
    ("*.*.attention.norm.*", &["model.*.layers.*.self_attn_layer_norm.*"]),
    ("*.*.cross_attention.query.*", &["model.*.layers.*.encoder_attn.q_proj.*"]),
    (
        "*.*.cross_attention.kv.*",
        &["model.*.layers.*.encoder_attn.k_proj.*", "model.*.layers.*.encoder_attn.v_proj.*"],
    ),
    ("*.*.cross_attention.output.*", &["model.*.layers.*.encoder_attn.out_proj.*"]),
    ("*.*.cross_attention.norm.*", &["model.*.layers.*.encoder_attn_layer_norm.*"]),
    ("*.*.ffn.expand.*", &["model.*.layers.*.fc1.*"]),
    ("*.*.ffn.contract.*", &["model.*.layers.*.fc2.*"]),
    ("*.*.ffn.norm.*", &["model.*.layers.*.final_layer_norm.*"]),
];

/// PyTorch's default, which `transformers` keeps.
pub(crate) const NORM_EPSILON: f32 = 1e-5;

/// The keys that the three classes of config have in common.
#[derive(Deserialize)]
pub(super) struct Bart {
    vocab_size: usize,
    pub max_position_embeddings: usize,
    d_model: usize,
    encoder_layers: usize,
    decoder_layers: usize,
    encoder_ffn_dim: usize,
    decoder_ffn_dim: usize,
    encoder_attention_heads: usize,
    decoder_attention_heads: usize,
    activation_function: Function,
    dropout: f32,
    attention_dropout: f32,
    activation_dropout: f32,
    scale_embedding: bool,
    pad_token_id: u32,
    decoder_start_token_id: u32,
    eos_token_id: u32,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Function {
    Relu,
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    #[serde(alias = "silu")]
    Swish,
}

impl Bart {
    /// `own` has the defaults in which the family's class departs from the others.
    pub fn parse(json: Value, own: Value) -> Result<Self, String> {
        let shared = json!({
            "max_position_embeddings": 1024, "d_model": 1024,
            "encoder_layers": 12, "encoder_ffn_dim": 4096, "encoder_attention_heads": 16,
            "decoder_layers": 12, "decoder_ffn_dim": 4096, "decoder_attention_heads": 16,
            "activation_function": "gelu", "scale_embedding": false,
            "dropout": 0.1, "attention_dropout": 0.0, "activation_dropout": 0.0,
            "pad_token_id": 1, "decoder_start_token_id": 2, "eos_token_id": 2,
        });
        let bart: Self = super::parse(json, super::parse(own, shared)?)?;
        let twins = [
            ("decoder_ffn_dim", bart.decoder_ffn_dim, bart.encoder_ffn_dim),
            ("decoder_attention_heads", bart.decoder_attention_heads, bart.encoder_attention_heads),
        ];
        if let Some((key, found, needed)) = twins.into_iter().find(|twin| twin.1 != twin.2) {
            return Err(format!("{key} is {found}, and mmt needs the encoder's {needed}"));
        }
        if !bart.d_model.is_multiple_of(2) {
            return Err(format!("d_model is {}, and mmt needs an even number", bart.d_model));
        }
        Ok(bart)
    }

    pub fn layout(&self, family: mmt_tokenizer::Family) -> Layout {
        let (pad, bos, eos) = (self.pad_token_id, self.decoder_start_token_id, self.eos_token_id);
        Layout { family, size: self.vocab_size, target_size: None, pad, bos, eos }
    }

    pub fn architecture(&self, norm: Norm, positions: Positions) -> Architecture {
        let shape = Shape {
            width: self.d_model,
            ffn: self.encoder_ffn_dim,
            heads: self.encoder_attention_heads,
            layers: self.encoder_layers,
            decoder_layers: self.decoder_layers,
            dropout: self.dropout,
            attention_dropout: self.attention_dropout,
            relu_dropout: self.activation_dropout,
            norm,
            norm_epsilon: NORM_EPSILON,
            activation: match self.activation_function {
                Function::Relu => Activation::Relu,
                Function::Gelu | Function::GeluNew => Activation::Gelu,
                Function::Swish => Activation::Swish,
            },
            tie_output: true,
            output_bias: false,
        };
        let embedding_scale =
            if self.scale_embedding { EmbeddingScale::SqrtWidth } else { EmbeddingScale::One };
        let tanh_gelu = self.activation_function == Function::GeluNew;
        let context_mixing = ContextMixing::Added;
        Architecture { embedding_scale, positions, tanh_gelu, context_mixing, ..shape.into() }
    }
}

/// Gives the keys of a config for the `class` of model in `transformers`.
pub(super) fn write(architecture: &Architecture, class: &str) -> Value {
    let shape = &architecture.shape;
    let positions = match architecture.positions {
        Positions::Learnt { rows } => rows - Positions::FIRST_LEARNT_ROW,
        _ => mmt_spec::MAX_ROW_TOKENS,
    };
    let function = match shape.activation {
        Activation::Gelu if architecture.tanh_gelu => json!("gelu_new"),
        other => json!(other),
    };
    json!({
        "architectures": [class], "max_position_embeddings": positions, "d_model": shape.width,
        "encoder_layers": shape.layers, "decoder_layers": shape.decoder_layers,
        "encoder_ffn_dim": shape.ffn, "decoder_ffn_dim": shape.ffn,
        "encoder_attention_heads": shape.heads, "decoder_attention_heads": shape.heads,
        "encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0,
        "activation_function": function,
        "scale_embedding": architecture.embedding_scale == EmbeddingScale::SqrtWidth,
        "dropout": shape.dropout, "attention_dropout": shape.attention_dropout,
        "activation_dropout": shape.relu_dropout, "tie_word_embeddings": shape.tie_output,
    })
}
