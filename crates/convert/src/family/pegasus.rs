//! Pegasus, which is Marian with pre-norm. mmt exports its own pre-norm models as such.

use mmt_model::{Architecture, Positions};
use mmt_spec::Norm;
use mmt_tokenizer::Layout;
use serde_json::{Value, json};

use super::Family;
use super::bart::{self, Bart};

pub(super) const FAMILY: Family = Family {
    model_type: "pegasus",
    read,
    write: |architecture| bart::write(architecture, "PegasusForConditionalGeneration"),
    names: |_| vec![bart::LAYERS, bart::LAST_NORMS, bart::OUTPUT_BIAS],
    sinusoids: &["model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight"],
    ..super::marian::FAMILY
};

fn read(json: Value) -> Result<(Architecture, Layout), String> {
    let config = Bart::parse(json, json!({}))?;
    let layout = config.layout(mmt_tokenizer::Family::Marian);
    Ok((config.architecture(Norm::Pre, Positions::ConcatenatedSinusoids), layout))
}
