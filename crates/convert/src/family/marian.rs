//! Marian, the family of the OPUS-MT models.

use mmt_model::{Architecture, Positions};
use mmt_spec::Norm;
use mmt_tokenizer::Layout;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Family;
use super::bart::{self, Bart};

pub(super) const FAMILY: Family = Family {
    model_type: "marian",
    read,
    write: |architecture| bart::write(architecture, "MarianMTModel"),
    names: |_| vec![bart::LAYERS, bart::OUTPUT_BIAS],
    words: bart::WORDS,
    always_shares_words: false,
    sinusoids: &[],
    unused: &["model.*.embed_positions.weight"],
};

/// Marian itself can train such models, and `transformers` would run them wrongly.
const UNSUPPORTED: [(&str, bool); 4] = [
    ("static_position_embeddings", false),
    ("normalize_before", true),
    ("normalize_embedding", true),
    ("add_final_layer_norm", true),
];

#[derive(Deserialize)]
struct Vocabularies {
    share_encoder_decoder_embeddings: bool,
    decoder_vocab_size: usize,
}

fn read(json: Value) -> Result<(Architecture, Layout), String> {
    if let Some((key, value)) = UNSUPPORTED.into_iter().find(|&(key, value)| json[key] == value) {
        return Err(format!("mmt does not support {key}: {value}"));
    }
    let defaults = json!({
        "vocab_size": 58_101,
        "pad_token_id": 58_100, "decoder_start_token_id": 58_100, "eos_token_id": 0,
    });
    let config = Bart::parse(json.clone(), defaults)?;
    let mut layout = config.layout(mmt_tokenizer::Family::Marian);
    let size = layout.size;
    let shared = json!({"share_encoder_decoder_embeddings": true, "decoder_vocab_size": size});
    let Vocabularies { share_encoder_decoder_embeddings, decoder_vocab_size } =
        super::parse(json, shared)?;
    layout.target_size = (!share_encoder_decoder_embeddings).then_some(decoder_vocab_size);
    if layout.eos == layout.bos {
        return Err("mmt needs an eos_token_id that neither pads nor starts the decoder".into());
    }
    Ok((config.architecture(Norm::Post, Positions::ConcatenatedSinusoids), super::checked(layout)?))
}
