//! The settings for fine-tuning a model that is already trained.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What follows `hf:` in the name of a model on the Hugging Face Hub: `OWNER/NAME`, and perhaps
/// `@REVISION`. A folder has no such name.
pub fn hub_name(model: &Path) -> Option<&str> {
    model.to_str()?.strip_prefix("hf:")
}

/// The id, such as `job-7`, if `model` stands for the result of a job and not for a folder.
pub fn job_id(model: &Path) -> Option<&str> {
    let id = model.to_str()?;
    let number = id.strip_prefix("job-")?;
    (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(id)
}

/// A part of a model whose weights a stage leaves as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Frozen {
    /// The token embeddings and the output layer.
    Embeddings,
    Encoder,
    Decoder,
}

/// Low-rank adaptation (Hu et al.). The stage learns a change `alpha / rank · B · A` to each weight
/// matrix, and adds it to that matrix when it saves the model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "settings such as {rank: 16, alpha: 32}")]
pub struct Lora {
    pub rank: usize,
    pub alpha: f32,
}

impl Default for Lora {
    fn default() -> Self {
        Self { rank: 16, alpha: 32.0 }
    }
}

/// Makes the training data more like real messages. Each value is a share of the turns, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "shares such as {glossary: 0.05, noise: 0.1}")]
pub struct Augment {
    /// The turns whose links, codes and other spans are masked, as they are in translation.
    pub spans: f64,
    /// The turns in which a word is given as a glossary term.
    pub glossary: f64,
    /// The turns whose source gets a typo, or loses its capitals or its punctuation.
    pub noise: f64,
}

impl Default for Augment {
    fn default() -> Self {
        Self { spans: 1.0, glossary: 0.05, noise: 0.05 }
    }
}
