//! What a Hugging Face folder says of its model.

use std::{fs, path::Path};

use mmt_spec::{Activation, Languages, Model as Shape, Norm, SpecialTokens};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, Result};

pub(crate) const FILE: &str = "config.json";
const TOKENIZER_FILE: &str = "tokenizer_config.json";
const MAX_TOKENS: usize = 1 << 22;
/// PyTorch's default, which `transformers` keeps.
const NORM_EPSILON: f32 = 1e-5;

/// `MarianConfig` of `transformers`.
#[derive(Deserialize)]
#[serde(default)]
pub(crate) struct Marian {
    pub vocab_size: usize,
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
    pub scale_embedding: bool,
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

/// That class's defaults, which a file may leave out.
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
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let json: Value = read_json(&path)?;
        if json["model_type"] != "marian" {
            let problem =
                format!("model_type is {}, and mmt imports \"marian\"", json["model_type"]);
            return Err(Error::in_file(&path, problem));
        }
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
            return Err(Error::in_file(&path, format!("mmt does not support {key}: {value}")));
        }
        let marian: Self =
            serde_path_to_error::deserialize(json).map_err(|cause| Error::in_file(&path, cause))?;
        marian.check().map_err(|problem| Error::in_file(&path, problem))?;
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
    pub fn special_tokens(&self) -> SpecialTokens {
        let sep = self.vocab_size as u32;
        let (pad, bos, eos) = (self.pad_token_id, self.decoder_start_token_id, self.eos_token_id);
        SpecialTokens { pad, bos, eos, sep, cls: sep + 1 }
    }

    pub fn shape(&self) -> Shape {
        Shape {
            width: self.d_model,
            ffn: self.encoder_ffn_dim,
            heads: self.encoder_attention_heads,
            layers: self.encoder_layers,
            decoder_layers: self.decoder_layers,
            dropout: self.dropout,
            attention_dropout: self.attention_dropout,
            relu_dropout: self.activation_dropout,
            norm: Norm::Post,
            norm_epsilon: NORM_EPSILON,
            activation: match self.activation_function {
                Function::Relu => Activation::Relu,
                Function::Gelu => Activation::Gelu,
                Function::Swish => Activation::Swish,
            },
            // mmt always scales its embedding, so an unscaled one is shrunk, and the output's is not.
            tie_output: self.scale_embedding,
            output_bias: true,
        }
    }
}

/// A model's languages, as far as they are known.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct NamedLanguages {
    #[serde(rename = "source_lang")]
    pub source: Option<String>,
    #[serde(rename = "target_lang")]
    pub target: Option<String>,
}

impl NamedLanguages {
    pub(crate) fn or_those_of(self, folder: &Path) -> Result<Languages> {
        let path = folder.join(TOKENIZER_FILE);
        let theirs: Self = if path.exists() { read_json(&path)? } else { Self::default() };
        match (self.source.or(theirs.source), self.target.or(theirs.target)) {
            (Some(source), Some(target)) if source != target => Ok(Languages { source, target }),
            _ => Err(Error::in_file(
                &path,
                "does not name two languages; give them with --source and --target",
            )),
        }
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = fs::read_to_string(path).map_err(|cause| Error::in_file(path, cause))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::in_file(path, cause))
}
