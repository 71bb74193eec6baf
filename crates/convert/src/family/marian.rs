//! Marian, the family of the OPUS-MT models.

use std::path::Path;

use mmt_model::{Architecture, EmbeddingScale, Positions};
use mmt_spec::{Activation, Model as Shape, Norm, SpecialTokens};
use mmt_tokenizer::{Layout, Tokenizer};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Family;
use crate::{Error, Result, folder};

pub(super) const FAMILY: Family = Family {
    model_type: "marian",
    read,
    can_express,
    names: &[
        ("embedding.words.weight", &["model.shared.weight"]),
        ("output.bias", &["final_logits_bias"]),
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
    ],
    aliases: &[
        ("model.encoder.embed_tokens.weight", "model.shared.weight"),
        ("model.decoder.embed_tokens.weight", "model.shared.weight"),
        ("lm_head.weight", "model.shared.weight"),
    ],
    row_vectors: &["final_logits_bias"],
    computed: &["model.*.embed_positions.weight"],
};

fn read(dir: &Path, config: Value) -> Result<(Architecture, Tokenizer)> {
    let refuse = |problem| Error::in_file(&dir.join(folder::CONFIG), problem);
    let marian = Marian::parse(config).map_err(refuse)?;
    let SpecialTokens { pad, bos, eos, .. } = marian.special_tokens();
    let (family, size) = (mmt_tokenizer::Family::Marian, marian.vocab_size);
    let tokenizer =
        Tokenizer::import(dir, Layout { family, size, target_size: None, pad, bos, eos })
            .map_err(|cause| Error::Input(cause.to_string()))?;
    Ok((architecture(marian.shape(), marian.embedding_scale()), tokenizer))
}

fn can_express(other: &Architecture) -> bool {
    *other == architecture(other.shape.clone(), other.embedding_scale)
}

/// Fills in what all models of the family have in common.
fn architecture(shape: Shape, embedding_scale: EmbeddingScale) -> Architecture {
    let (norm, norm_epsilon) = (Norm::Post, NORM_EPSILON);
    let shape = Shape { norm, norm_epsilon, tie_output: true, output_bias: true, ..shape };
    Architecture { embedding_scale, positions: Positions::ConcatenatedSinusoids, ..shape.into() }
}

const MAX_TOKENS: usize = 1 << 22;
/// PyTorch's default, which `transformers` keeps.
const NORM_EPSILON: f32 = 1e-5;

/// `MarianConfig` of `transformers`.
#[derive(Deserialize)]
#[serde(default)]
struct Marian {
    vocab_size: usize,
    decoder_vocab_size: Option<usize>,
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

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Function {
    Relu,
    Gelu,
    #[serde(alias = "silu")]
    Swish,
}

/// These are that class's defaults, which a file may leave out.
impl Default for Marian {
    fn default() -> Self {
        Self {
            vocab_size: 58_101,
            decoder_vocab_size: None,
            d_model: 1024,
            encoder_layers: 12,
            decoder_layers: 12,
            encoder_ffn_dim: 4096,
            decoder_ffn_dim: 4096,
            encoder_attention_heads: 16,
            decoder_attention_heads: 16,
            activation_function: Function::Gelu,
            dropout: 0.1,
            attention_dropout: 0.0,
            activation_dropout: 0.0,
            scale_embedding: false,
            pad_token_id: 58_100,
            decoder_start_token_id: 58_100,
            eos_token_id: 0,
        }
    }
}

impl Marian {
    fn parse(json: Value) -> Result<Self, String> {
        let variants = [
            ("share_encoder_decoder_embeddings", false),
            ("tie_word_embeddings", false),
            ("static_position_embeddings", false),
            ("normalize_before", true),
            ("normalize_embedding", true),
            ("add_final_layer_norm", true),
        ];
        if let Some((key, value)) =
            variants.into_iter().find(|&(key, value)| json[key] == json!(value))
        {
            return Err(format!("mmt does not support {key}: {value}"));
        }
        let marian: Self =
            serde_path_to_error::deserialize(json).map_err(|cause| cause.to_string())?;
        marian.check()?;
        Ok(marian)
    }

    fn check(&self) -> Result<(), String> {
        let tokens = self.vocab_size;
        let twins = [
            ("decoder_vocab_size", self.decoder_vocab_size.unwrap_or(tokens), tokens),
            ("decoder_ffn_dim", self.decoder_ffn_dim, self.encoder_ffn_dim),
            ("decoder_attention_heads", self.decoder_attention_heads, self.encoder_attention_heads),
        ];
        if let Some((key, found, needed)) = twins.into_iter().find(|twin| twin.1 != twin.2) {
            return Err(format!("{key} is {found}, and mmt needs the encoder's {needed}"));
        }
        let (pad, start, eos) = (self.pad_token_id, self.decoder_start_token_id, self.eos_token_id);
        if tokens > MAX_TOKENS {
            Err(format!("vocab_size is {tokens}, and at most {MAX_TOKENS}"))
        } else if pad.max(start).max(eos) as usize >= tokens {
            Err(format!("the id of a special token lies beyond the vocab_size of {tokens}"))
        } else if eos == pad || eos == start {
            Err("mmt needs an eos_token_id that neither pads nor starts the decoder".into())
        } else if !self.d_model.is_multiple_of(2) {
            Err(format!("d_model is {}, and mmt needs an even number", self.d_model))
        } else {
            Ok(())
        }
    }

    /// `<sep>` and `[cls]` follow the model's own tokens, which thus keep their ids.
    fn special_tokens(&self) -> SpecialTokens {
        let sep = self.vocab_size as u32;
        let (pad, bos, eos) = (self.pad_token_id, self.decoder_start_token_id, self.eos_token_id);
        SpecialTokens { pad, bos, eos, sep, cls: sep + 1, unk: None }
    }

    fn embedding_scale(&self) -> EmbeddingScale {
        if self.scale_embedding { EmbeddingScale::SqrtWidth } else { EmbeddingScale::One }
    }

    fn shape(&self) -> Shape {
        Shape {
            width: self.d_model,
            ffn: self.encoder_ffn_dim,
            heads: self.encoder_attention_heads,
            layers: self.encoder_layers,
            decoder_layers: self.decoder_layers,
            dropout: self.dropout,
            attention_dropout: self.attention_dropout,
            relu_dropout: self.activation_dropout,
            activation: match self.activation_function {
                Function::Relu => Activation::Relu,
                Function::Gelu => Activation::Gelu,
                Function::Swish => Activation::Swish,
            },
            ..Shape::default()
        }
    }
}
