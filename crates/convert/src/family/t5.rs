//! T5, whose architecture Flan-T5, mT5 and MADLAD-400 have too.

use mmt_model::{Architecture, AttentionScale, Biases, ContextMixing, EmbeddingScale, Positions};
use mmt_spec::{Activation, Model as Shape, Norm};
use mmt_tokenizer::Layout;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Family, Names};

pub(super) const T5: Family = Family {
    model_type: "t5",
    read: |json| read(json, defaults()),
    write,
    names: |architecture| vec![if architecture.gated_ffn { GATED } else { PLAIN }, LAYERS],
    words: ["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"],
    always_shares_words: true,
    sinusoids: &[],
    unused: &["decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"],
};

pub(super) const MT5: Family = Family { model_type: "mt5", read: read_mt5, ..T5 };

const PLAIN: Names = &[
    ("encoder.*.ffn.expand.*", &["encoder.block.*.layer.1.DenseReluDense.wi.*"]),
    ("decoder.*.ffn.expand.*", &["decoder.block.*.layer.2.DenseReluDense.wi.*"]),
];
const GATED: Names = &[
    (
        "encoder.*.ffn.expand.*",
        &[
            "encoder.block.*.layer.1.DenseReluDense.wi_0.*",
            "encoder.block.*.layer.1.DenseReluDense.wi_1.*",
        ],
    ),
    (
        "decoder.*.ffn.expand.*",
        &[
            "decoder.block.*.layer.2.DenseReluDense.wi_0.*",
            "decoder.block.*.layer.2.DenseReluDense.wi_1.*",
        ],
    ),
];
const LAYERS: Names = &[
    ("*.positions.*", &["*.block.0.layer.0.SelfAttention.relative_attention_bias.*"]),
    (
        "*.*.attention.qkv.*",
        &[
            "*.block.*.layer.0.SelfAttention.q.*",
            "*.block.*.layer.0.SelfAttention.k.*",
            "*.block.*.layer.0.SelfAttention.v.*",
        ],
    ),
    ("*.*.attention.output.*", &["*.block.*.layer.0.SelfAttention.o.*"]),
    ("*.*.attention.norm.*", &["*.block.*.layer.0.layer_norm.*"]),
    ("*.*.cross_attention.query.*", &["*.block.*.layer.1.EncDecAttention.q.*"]),
    (
        "*.*.cross_attention.kv.*",
        &["*.block.*.layer.1.EncDecAttention.k.*", "*.block.*.layer.1.EncDecAttention.v.*"],
    ),
    ("*.*.cross_attention.output.*", &["*.block.*.layer.1.EncDecAttention.o.*"]),
    ("*.*.cross_attention.norm.*", &["*.block.*.layer.1.layer_norm.*"]),
    ("encoder.*.ffn.contract.*", &["encoder.block.*.layer.1.DenseReluDense.wo.*"]),
    ("encoder.*.ffn.norm.*", &["encoder.block.*.layer.1.layer_norm.*"]),
    ("decoder.*.ffn.contract.*", &["decoder.block.*.layer.2.DenseReluDense.wo.*"]),
    ("decoder.*.ffn.norm.*", &["decoder.block.*.layer.2.layer_norm.*"]),
    ("*.norm.*", &["*.final_layer_norm.*"]),
];

/// Each `feed_forward_proj`, with its activation and whether it is gated. As in `transformers`,
/// only the gated GELU is the approximation with tanh.
const FEED_FORWARDS: [(&str, Activation, bool); 5] = [
    ("relu", Activation::Relu, false),
    ("gelu", Activation::Gelu, false),
    ("silu", Activation::Swish, false),
    ("gated-gelu", Activation::Gelu, true),
    ("gated-silu", Activation::Swish, true),
];

/// `T5Config` of `transformers`.
#[derive(Deserialize)]
struct T5Config {
    vocab_size: usize,
    d_model: usize,
    d_kv: usize,
    d_ff: usize,
    num_layers: usize,
    num_decoder_layers: Option<usize>,
    num_heads: usize,
    relative_attention_num_buckets: usize,
    relative_attention_max_distance: usize,
    dropout_rate: f32,
    layer_norm_epsilon: f32,
    feed_forward_proj: String,
    dense_act_fn: Option<String>,
    /// Before version 5 of `transformers`, this also said whether the output is scaled.
    tie_word_embeddings: bool,
    scale_decoder_outputs: Option<bool>,
    pad_token_id: u32,
    decoder_start_token_id: u32,
    eos_token_id: u32,
}

fn defaults() -> Value {
    json!({
        "vocab_size": 32_128, "d_model": 512, "d_kv": 64, "d_ff": 2048,
        "num_layers": 6, "num_heads": 8,
        "relative_attention_num_buckets": 32, "relative_attention_max_distance": 128,
        "dropout_rate": 0.1, "layer_norm_epsilon": 1e-6,
        "feed_forward_proj": "relu", "tie_word_embeddings": true,
        "pad_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": 1,
    })
}

/// mT5 has other defaults, and never scales its output.
fn read_mt5(json: Value) -> Result<(Architecture, Layout), String> {
    let own = json!({
        "vocab_size": 250_112, "d_ff": 1024, "num_layers": 8, "num_heads": 6,
        "feed_forward_proj": "gated-gelu",
    });
    let (architecture, layout) = read(json, super::parse(own, defaults())?)?;
    Ok((Architecture { scaled_output: false, ..architecture }, layout))
}

fn read(json: Value, defaults: Value) -> Result<(Architecture, Layout), String> {
    let config: T5Config = super::parse(json, defaults)?;
    let named = FEED_FORWARDS.into_iter().find(|(name, ..)| *name == config.feed_forward_proj);
    let (_, activation, gated_ffn) = named.ok_or_else(|| {
        let known = FEED_FORWARDS.map(|(name, ..)| name).join(", ");
        format!("feed_forward_proj is {:?}, and mmt knows {known}", config.feed_forward_proj)
    })?;
    let tanh_gelu = config.dense_act_fn.map_or(gated_ffn, |function| function != "gelu");
    let shape = Shape {
        width: config.d_model,
        ffn: config.d_ff,
        heads: config.num_heads,
        layers: config.num_layers,
        decoder_layers: config.num_decoder_layers.unwrap_or(config.num_layers),
        dropout: config.dropout_rate,
        attention_dropout: config.dropout_rate,
        relu_dropout: config.dropout_rate,
        norm: Norm::Pre,
        norm_epsilon: config.layer_norm_epsilon,
        activation,
        tie_output: true,
        output_bias: false,
    };
    let architecture = Architecture {
        shape,
        embedding_scale: EmbeddingScale::One,
        positions: Positions::Relative {
            buckets: config.relative_attention_num_buckets,
            max_distance: config.relative_attention_max_distance,
        },
        attention_scale: AttentionScale::One,
        biases: Biases { attention: false, feed_forward: false, norm: false },
        head_size: Some(config.d_kv),
        centred_norm: false,
        embedding_norm: false,
        gated_ffn,
        tanh_gelu: tanh_gelu && activation == Activation::Gelu,
        scaled_output: config.scale_decoder_outputs.unwrap_or(config.tie_word_embeddings),
        context_mixing: ContextMixing::Added,
    };
    let layout = Layout {
        family: mmt_tokenizer::Family::T5,
        size: config.vocab_size,
        target_size: None,
        pad: config.pad_token_id,
        bos: config.decoder_start_token_id,
        eos: config.eos_token_id,
    };
    Ok((architecture, super::checked(layout)?))
}

fn write(architecture: &Architecture) -> Value {
    let (shape, gated) = (&architecture.shape, architecture.gated_ffn);
    let feed_forward =
        FEED_FORWARDS.into_iter().find(|it| (it.1, it.2) == (shape.activation, gated));
    let mut json = json!({
        "architectures": ["T5ForConditionalGeneration"],
        "d_model": shape.width, "d_kv": architecture.head_size(), "d_ff": shape.ffn,
        "num_layers": shape.layers, "num_decoder_layers": shape.decoder_layers,
        "num_heads": shape.heads,
        "dropout_rate": shape.dropout, "layer_norm_epsilon": shape.norm_epsilon,
        "feed_forward_proj": feed_forward.map(|(name, ..)| name),
        "tie_word_embeddings": architecture.scaled_output,
    });
    if shape.activation == Activation::Gelu {
        json["dense_act_fn"] = json!(if architecture.tanh_gelu { "gelu_new" } else { "gelu" });
    }
    if let Positions::Relative { buckets, max_distance } = architecture.positions {
        json["relative_attention_num_buckets"] = json!(buckets);
        json["relative_attention_max_distance"] = json!(max_distance);
    }
    json
}
