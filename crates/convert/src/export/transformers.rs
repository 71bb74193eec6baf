//! Writes a folder that `AutoModelForSeq2SeqLM.from_pretrained` opens.

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

use mmt_model::{Config, Model, Positions};
use mmt_ops::MAX_ROW;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use super::{interleaved, never_generated};
use crate::family::{BART_NORM_EPSILON, Family, Tokens};
use crate::output::write_json;
use crate::tensors::SAFETENSORS;
use crate::weights::{self, Exported};
use crate::{Error, Result, folder};

const GENERATION_CONFIG: &str = "generation_config.json";

pub(super) fn write(output: &Path, model: &Model, mut weights: Vec<f32>) -> Result<()> {
    let mut config = model.config().clone();
    if config.architecture.positions == Positions::InterleavedSinusoids {
        interleaved::concatenate(&mut config, model.layout(), &mut weights);
        // These classes fix the epsilon. Beside a variance near one, a smaller one is as good.
        let epsilon = &mut config.architecture.shape.norm_epsilon;
        *epsilon = epsilon.max(BART_NORM_EPSILON);
    }
    let family = Family::of(&config).ok_or_else(|| {
        Error::input("no class in transformers computes this model; export it to ctranslate2")
    })?;
    let model = Model::new(config);
    let config_file = output.join(folder::CONFIG);
    write_json(&config_file, &family.config_json(model.config()))?;
    write_json(&output.join(GENERATION_CONFIG), &generation_config(model.config()))?;

    let mut tensors = weights::export(&family, &model, &weights)?;
    let sinusoids = model.layout().position_table();
    tensors.extend(family.sinusoids.iter().map(|&name| Exported {
        name: name.to_owned(),
        shape: vec![MAX_ROW, model.layout().width()],
        values: Cow::Borrowed(&sinusoids),
    }));
    let path = output.join(SAFETENSORS);
    save(&path, &tensors, &config_file).map_err(Error::output(&path))
}

/// Makes `generate` start and end as mmt's search does, and pass over the same tokens.
fn generation_config(config: &Config) -> Value {
    let (special, prompt) = (config.special_tokens, &config.prompt.target);
    let positions = match config.architecture.positions {
        Positions::Learnt { rows } => rows - Positions::FIRST_LEARNT_ROW,
        _ => MAX_ROW,
    };
    json!({
        "decoder_start_token_id": special.bos,
        "eos_token_id": special.eos,
        "pad_token_id": special.pad,
        "forced_bos_token_id": prompt.first(),
        "suppress_tokens": never_generated(config, Tokens::of(config).of_target().end),
        "min_new_tokens": prompt.len() + 1,
        "max_length": positions.min(MAX_ROW),
        "num_beams": 4,
    })
}

/// The library leaves a file that only its owner can read, so it gets the mode of a `neighbour`.
fn save(path: &Path, tensors: &[Exported], neighbour: &Path) -> io::Result<()> {
    let views = tensors.iter().map(|Exported { name, shape, values }| {
        let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
        (name, view.expect("a tensor fills its shape"))
    });
    let metadata = [("format".to_owned(), "pt".to_owned())];
    safetensors::serialize_to_file(views, Some(metadata.into()), path).map_err(io::Error::other)?;
    fs::set_permissions(path, fs::metadata(neighbour)?.permissions())
}
