//! M2M-100, whose architecture NLLB-200 has too.

use mmt_model::{Architecture, Positions};
use mmt_spec::Norm;
use mmt_tokenizer::Layout;
use serde_json::{Value, json};

use super::Family;
use super::bart::{self, Bart};

pub(super) const FAMILY: Family = Family {
    model_type: "m2m_100",
    read,
    write: |architecture| bart::write(architecture, "M2M100ForConditionalGeneration"),
    names: |_| vec![bart::LAYERS, bart::LAST_NORMS],
    words: bart::WORDS,
    always_shares_words: false,
    sinusoids: &[],
    unused: &["model.*.embed_positions.weights"],
};

fn read(json: Value) -> Result<(Architecture, Layout), String> {
    let defaults = json!({
        "vocab_size": 128_112, "activation_function": "relu",
        "scale_embedding": true, "attention_dropout": 0.1,
    });
    let config = Bart::parse(json, defaults)?;
    let layout = super::checked(config.layout(mmt_tokenizer::Family::M2m100))?;
    // Positions start after the id that pads, and the kernels' table starts at 2.
    if layout.pad != 1 {
        return Err(format!("pad_token_id is {}, and mmt needs M2M-100's 1", layout.pad));
    }
    Ok((config.architecture(Norm::Pre, Positions::FairseqSinusoids), layout))
}
