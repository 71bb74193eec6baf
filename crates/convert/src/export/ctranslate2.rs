//! Writes a folder that `ctranslate2.Translator` opens.
//!
//! CTranslate2 has one Transformer with a flag for each choice, as mmt has, so no family is needed.

mod file;

use std::collections::HashMap;
use std::path::Path;

use mmt_dialogue::Side;
use mmt_model::{Architecture, Model, Positions};
use mmt_ops::{MAX_ROW, Param};
use mmt_spec::{Activation, Norm};
use mmt_tokenizer::Tokenizer;
use serde_json::json;

use self::file::{Scalar, Variables};
use super::never_generated;
use crate::family::{Names, Tokens, rename};
use crate::output::write_json;
use crate::{Error, Result, folder};

const WEIGHTS: &str = "model.bin";
/// This bias keeps a token from being picked, and still fits in 16 bits.
const BANNED: f32 = -1e4;

/// The parameters that keep their values. Those with a row for each token or position are cut first.
const NAMES: Names = &[
    ("*.*.attention.qkv.*", &["*/layer_*/self_attention/linear_0/*"]),
    ("*.*.attention.output.*", &["*/layer_*/self_attention/linear_1/*"]),
    ("*.*.attention.norm.*", &["*/layer_*/self_attention/layer_norm/*"]),
    ("*.*.cross_attention.query.*", &["*/layer_*/attention/linear_0/*"]),
    ("*.*.cross_attention.kv.*", &["*/layer_*/attention/linear_1/*"]),
    ("*.*.cross_attention.output.*", &["*/layer_*/attention/linear_2/*"]),
    ("*.*.cross_attention.norm.*", &["*/layer_*/attention/layer_norm/*"]),
    ("*.*.ffn.expand.*", &["*/layer_*/ffn/linear_0/*", "*/layer_*/ffn/linear_0_noact/*"]),
    ("*.*.ffn.contract.*", &["*/layer_*/ffn/linear_1/*"]),
    ("*.*.ffn.norm.*", &["*/layer_*/ffn/layer_norm/*"]),
    ("*.embedding.norm.*", &["*/layernorm_embedding/*"]),
    ("*.norm.*", &["*/layer_norm/*"]),
];

pub(super) fn write(
    output: &Path,
    model: &Model,
    weights: &[f32],
    tokenizer: &Tokenizer,
) -> Result<()> {
    let (config, params) = (model.config(), HashMap::<_, _>::from_iter(model.layout().params()));
    let (architecture, tokens) = (&config.architecture, Tokens::of(config));
    let (sinusoids, targets) = (model.layout().position_table(), tokens.of_target().end);
    let mut bias = params.get("output.bias").map_or(vec![0.0; targets], |bias| {
        weights[bias.select_columns(0..targets).range()].to_vec()
    });
    never_generated(config, targets).into_iter().for_each(|token| bias[token as usize] = BANNED);

    let mut variables = Variables::default();
    add_layers(&mut variables, model, weights);
    let words = params["embedding.words.weight"];
    let projection = params.get("output.weight").unwrap_or(&words);
    for (name, table) in [
        ("encoder/embeddings_0/weight", words.select_rows(tokens.of_source())),
        ("decoder/embeddings/weight", words.select_rows(tokens.of_target())),
        ("decoder/projection/weight", projection.select_rows(tokens.of_target())),
    ] {
        add_matrix(&mut variables, name.into(), table, weights);
    }
    variables.add("decoder/projection/bias".into(), &[targets], &bias);
    let shape = &architecture.shape;
    for (stack, layers) in [("encoder", shape.layers), ("decoder", shape.decoder_layers)] {
        set_choices(&mut variables, architecture, stack, layers);
        let table = || params[format!("{stack}.positions.weight").as_str()];
        let encodings = format!("{stack}/position_encodings/encodings");
        match architecture.positions {
            Positions::Relative { max_distance, .. } => {
                for layer in 0..layers {
                    let name = format!("{stack}/layer_{layer}/self_attention/relative_attention");
                    add_matrix(&mut variables, format!("{name}_bias"), table(), weights);
                    variables.set(format!("{name}_max_distance"), Scalar::I32(max_distance as i32));
                }
            }
            Positions::Learnt { rows } => {
                let used = table().select_rows(Positions::FIRST_LEARNT_ROW..rows);
                add_matrix(&mut variables, encodings, used, weights);
            }
            _ => variables.add(encodings, &[MAX_ROW, shape.width], &sinusoids),
        }
    }
    let path = output.join(WEIGHTS);
    variables.write(&path).map_err(Error::output(&path))?;
    write_vocabularies_and_config(output, model, tokenizer)
}

fn add_matrix<'a>(variables: &mut Variables<'a>, name: String, matrix: Param, weights: &'a [f32]) {
    variables.add(name, &[matrix.rows, matrix.columns], &weights[matrix.range()]);
}

fn add_layers<'a>(variables: &mut Variables<'a>, model: &Model, weights: &'a [f32]) {
    let is_gated = model.config().architecture.gated_ffn;
    for (parameter, param, mut shape) in model.tensors() {
        let parameter =
            parameter.replace("norm.weight", "norm.gamma").replace("norm.bias", "norm.beta");
        let Some(mut names) = rename(NAMES, &parameter) else { continue };
        // Only a gated block has the second half.
        names.truncate(1 + usize::from(is_gated));
        shape[0] /= names.len();
        let parts = weights[param.range()].chunks_exact(shape.iter().product());
        names.into_iter().zip(parts).for_each(|(name, part)| variables.add(name, &shape, part));
    }
}

fn set_choices(variables: &mut Variables, architecture: &Architecture, stack: &str, layers: usize) {
    let shape = &architecture.shape;
    let mut set = |name: &str, value| variables.set(format!("{stack}/{name}"), value);
    // These are places in CTranslate2's `ActivationType`.
    let activation = match shape.activation {
        Activation::Relu => 0,
        Activation::Gelu if architecture.tanh_gelu => 1,
        Activation::Swish => 2,
        Activation::Gelu => 3,
    };
    set("activation", Scalar::I8(activation));
    set("num_heads", Scalar::I16(shape.heads as i16));
    set("pre_norm", Scalar::I8((shape.norm == Norm::Pre).into()));
    set("scale_embeddings", Scalar::F32(architecture.embedding_factor()));
    let is_decoder = stack == "decoder";
    if is_decoder && architecture.scaled_output {
        set("scale_outputs", Scalar::F32((shape.width as f32).powf(-0.5)));
    }
    let scale = Scalar::F32(architecture.attention_temperature().recip() as f32);
    for layer in 0..layers {
        for attention in ["self_attention"].into_iter().chain(is_decoder.then_some("attention")) {
            let name = format!("layer_{layer}/{attention}");
            set(&format!("{name}/queries_scale"), scale);
            set(&format!("{name}/head_dim"), Scalar::I32(architecture.head_size() as i32));
        }
    }
}

fn write_vocabularies_and_config(
    output: &Path,
    model: &Model,
    tokenizer: &Tokenizer,
) -> Result<()> {
    let [source, target] = [Side::Source, Side::Target].map(|side| tokenizer.token_names(side));
    if source == target {
        write_json(&output.join("shared_vocabulary.json"), &target)?;
    } else {
        write_json(&output.join("source_vocabulary.json"), &source)?;
        write_json(&output.join("target_vocabulary.json"), &target)?;
    }
    let (special, name) = (model.config().special_tokens, |id: u32| &target[id as usize]);
    let config = json!({
        "add_source_bos": false,
        "add_source_eos": false,
        "bos_token": name(special.bos),
        "decoder_start_token": name(special.bos),
        "eos_token": name(special.eos),
        // CTranslate2 would append a token that has no embedding, if the vocabulary lacked this.
        "unk_token": name(special.unk.unwrap_or(special.pad)),
        "layer_norm_epsilon": model.config().shape().norm_epsilon,
    });
    write_json(&output.join(folder::CONFIG), &config)
}
