//! mBART-50, which learns its positions and normalises its embeddings.

use mmt_model::{Architecture, Positions};
use mmt_spec::Norm;
use mmt_tokenizer::Layout;
use serde_json::{Value, json};

use super::bart::{self, Bart};
use super::{Family, Names};

pub(super) const FAMILY: Family = Family {
    model_type: "mbart",
    read,
    write: |architecture| bart::write(architecture, "MBartForConditionalGeneration"),
    names: |_| vec![bart::LAYERS, bart::LAST_NORMS, bart::OUTPUT_BIAS, EMBEDDINGS],
    words: bart::WORDS,
    always_shares_words: false,
    sinusoids: &[],
    unused: &[],
};

const EMBEDDINGS: Names = &[
    ("*.positions.weight", &["model.*.embed_positions.weight"]),
    ("*.embedding.norm.*", &["model.*.layernorm_embedding.*"]),
];

fn read(json: Value) -> Result<(Architecture, Layout), String> {
    let config = Bart::parse(json, json!({"vocab_size": 50_265}))?;
    let rows = config.max_position_embeddings.saturating_add(Positions::FIRST_LEARNT_ROW);
    let architecture = config.architecture(Norm::Pre, Positions::Learnt { rows });
    let layout = super::checked(config.layout(mmt_tokenizer::Family::Mbart50))?;
    Ok((Architecture { embedding_norm: true, ..architecture }, layout))
}
