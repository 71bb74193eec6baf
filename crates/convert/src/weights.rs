//! Gives each of mmt's parameters the values of Marian's.
//!
//! Marian's positions have all sines before all cosines, and mmt's have them take turns. Nothing
//! else in a Transformer depends on the order of a state's columns, so the import reorders them in
//! every parameter that reads or writes a state, and the model computes what it did.

use candle_core::{Device, Tensor};
use mmt_model::Model;

use crate::Result;
use crate::config::Marian;
use crate::tensors::Tensors;

/// A file holds the one embedding under any of these names.
const EMBEDDING: [&str; 4] = [
    "model.shared.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
    "lm_head.weight",
];
/// The output's bias for `<sep>` and `[cls]`, so that they take no probability from the others.
/// Label smoothing would make a much lower one show in the loss.
const UNLIKELY: f32 = -30.0;

pub(crate) fn convert(model: &Model, marian: &Marian, mut tensors: Tensors) -> Result<Vec<f32>> {
    let (tokens, width) = (marian.vocab_size, model.config().shape.width);
    let embedding = tensors.take(&EMBEDDING, &[tokens, width])?;
    // The weights are gathered first, so that a wrong config allocates no more than the file holds.
    let mut converted = Vec::new();
    for (name, param) in model.layout().params() {
        let values = match name {
            "embedding.words.weight" if !marian.scale_embedding => {
                (&embedding / (width as f64).sqrt()).and_then(|shrunk| values(&shrunk, Some(1)))
            }
            "embedding.words.weight" | "output.weight" => values(&embedding, Some(1)),
            "output.bias" => values(&tensors.take(&["final_logits_bias"], &[1, tokens])?, None),
            _ => {
                let (parts, state_axis) = origin(name);
                let mut shape = if name.ends_with(".weight") && !name.contains(".norm.") {
                    vec![param.rows, param.columns]
                } else {
                    vec![param.columns]
                };
                shape[0] /= parts.len();
                let parts = parts.iter().map(|part| tensors.take(&[part], &shape));
                let parts = parts.collect::<Result<Vec<_>>>()?;
                Tensor::cat(&parts, 0).and_then(|whole| values(&whole, state_axis))
            }
        };
        let values = values.map_err(|cause| tensors.refuse(cause))?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(tensors.refuse("has weights that are not finite; download it again"));
        }
        converted.push((param, values));
    }
    tensors.finish(|name| name.ends_with(".embed_positions.weight"))?;

    // The added tokens keep their fresh rows.
    let mut flat = model.initial_weights(0);
    for ((name, _), (param, mut values)) in model.layout().params().zip(converted) {
        if name == "output.bias" {
            values.resize(param.columns, UNLIKELY);
        }
        flat[param.range()][..values.len()].copy_from_slice(&values);
    }
    Ok(flat)
}

/// The tensors that a layer's parameter stacks, and which of its axes runs over a state's columns.
fn origin(parameter: &str) -> (Vec<String>, Option<usize>) {
    let [stack, layer, sublayer, module, field] = parameter.split('.').collect::<Vec<_>>()[..]
    else {
        unreachable!("{parameter} belongs to no layer")
    };
    let prefix = match (sublayer, module) {
        ("attention", "norm") => "self_attn_",
        ("attention", _) => "self_attn.",
        ("cross_attention", "norm") => "encoder_attn_",
        ("cross_attention", _) => "encoder_attn.",
        (_, "norm") => "final_",
        _ => "",
    };
    let (reads, writes) = ((field == "weight").then_some(1), Some(0));
    let (modules, state_axis): (&[&str], _) = match module {
        "qkv" => (&["q_proj", "k_proj", "v_proj"], reads),
        "query" => (&["q_proj"], reads),
        "kv" => (&["k_proj", "v_proj"], reads),
        "expand" => (&["fc1"], reads),
        "output" => (&["out_proj"], writes),
        "contract" => (&["fc2"], writes),
        "norm" => (&["layer_norm"], writes),
        _ => unreachable!("Marian has no {parameter}"),
    };
    let name = |module| format!("model.{stack}.layers.{layer}.{prefix}{module}.{field}");
    (modules.iter().map(name).collect(), state_axis)
}

/// Row-major, with the two halves of `state_axis` taking turns.
fn values(tensor: &Tensor, state_axis: Option<usize>) -> candle_core::Result<Vec<f32>> {
    let Some(axis) = state_axis else { return tensor.flatten_all()?.to_vec1() };
    let half = tensor.dim(axis)? as u32 / 2;
    let order =
        Tensor::from_iter((0..half).flat_map(|column| [column, half + column]), &Device::Cpu)?;
    tensor.contiguous()?.index_select(&order, axis)?.flatten_all()?.to_vec1()
}
