//! Moves weights between a family's tensors and mmt's flat buffer, in either direction.

use std::ops::Range;

use mmt_model::Model;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::family::Family;
use crate::tensors::Tensors;
use crate::{Error, Result};

/// These parameters have an entry for each token.
const BY_TOKEN: [&str; 3] = ["embedding.words.weight", "output.weight", "output.bias"];

/// One of a family's tensors, and where its values lie in the flat buffer.
struct Placement {
    name: String,
    shape: Vec<usize>,
    range: Range<usize>,
}

/// Applies the family's table to a model. Both directions follow the result.
fn placements(family: &Family, model: &Model) -> Result<Vec<Placement>> {
    let mut placements = Vec::new();
    for (parameter, param, mut shape) in model.tensors() {
        let names = family.tensors_of(parameter).ok_or_else(|| {
            Error::Input(format!("a {} model has nothing like {parameter}", family.model_type))
        })?;
        if BY_TOKEN.contains(&parameter) {
            // `<sep>` and `[cls]` are mmt's own, and follow the published tokens.
            shape[0] = model.config().special_tokens.sep as usize;
        }
        shape[0] /= names.len();
        let size: usize = shape.iter().product();
        for (part, name) in names.into_iter().enumerate() {
            let start = param.range().start + part * size;
            let is_row = family.row_vectors.contains(&name.as_str());
            let shape = if is_row { vec![1, size] } else { shape.clone() };
            placements.push(Placement { name, shape, range: start..start + size });
        }
    }
    Ok(placements)
}

/// Gives the model's flat weights. The tokens that mmt adds get fresh embeddings.
pub(crate) fn import(family: &Family, model: &Model, mut tensors: Tensors) -> Result<Vec<f32>> {
    // Shapes are checked first, so that a wrong config allocates no more than the file holds.
    let mut found = Vec::new();
    for Placement { name, shape, range } in placements(family, model)? {
        found.push((tensors.take(&family.spellings(&name), &shape)?, range));
    }
    tensors.refuse_the_rest(|name| family.computes(name))?;
    let mut flat = model.initial_weights(0);
    for (tensor, range) in found {
        tensors.copy(&tensor, &mut flat[range])?;
    }
    Ok(flat)
}

/// Gives the bytes of a `model.safetensors` under the family's names.
pub(crate) fn export(family: &Family, model: &Model, weights: &[f32]) -> Result<Vec<u8>> {
    let config = model.config();
    let is_imported = config.special_tokens.sep as usize + 2 == config.vocabulary_size;
    if !is_imported || !(family.can_express)(&config.architecture) {
        let problem = format!("this is not the architecture of a {} model", family.model_type);
        return Err(Error::Input(problem));
    }
    let views = placements(family, model)?.into_iter().map(|Placement { name, shape, range }| {
        let view = TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(&weights[range]));
        (name, view.expect("a placement fills its shape"))
    });
    let metadata = [("format".to_owned(), "pt".to_owned())];
    Ok(safetensors::serialize(views, Some(metadata.into())).expect("the header is plain data"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use mmt_model::{Architecture, Config, Heads, Positions, Vocabulary};
    use mmt_spec::{Context, Languages, SpecialTokens};

    use super::*;

    fn marian_config() -> Config {
        let shape = mmt_spec::Model { width: 8, ffn: 12, heads: 2, ..Default::default() };
        let shape = mmt_spec::Model { tie_output: true, norm_epsilon: 1e-5, ..shape };
        let special_tokens =
            SpecialTokens { pad: 9, bos: 9, eos: 0, sep: 10, cls: 11, unk: Some(1) };
        Config::new(
            Languages { source: "en".into(), target: "de".into() },
            Architecture { positions: Positions::ConcatenatedSinusoids, ..shape.into() },
            Vocabulary { size: 12, sha256: String::new(), special_tokens },
            None,
            Heads::default(),
        )
    }

    #[test]
    fn every_weight_but_those_of_the_added_tokens_survives_the_round_trip() {
        let (family, model) =
            (Family::find(&"marian".into()).unwrap(), Model::new(marian_config()));
        let weights: Vec<_> = (0..model.layout().size()).map(|place| place as f32).collect();
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("model.safetensors"), export(&family, &model, &weights).unwrap())
            .unwrap();
        let back = import(&family, &model, Tensors::read(dir.path()).unwrap()).unwrap();
        for (name, param) in model.layout().params() {
            let added = if BY_TOKEN.contains(&name) { param.range().len() / 12 * 2 } else { 0 };
            let kept = param.range().start..param.range().end - added;
            assert_eq!(back[kept.clone()], weights[kept], "{name}");
        }
    }

    #[test]
    fn a_model_that_the_family_cannot_express_is_refused() {
        let mut interleaved = marian_config();
        interleaved.architecture.positions = Positions::InterleavedSinusoids;
        let with_context = Config { context: Some(Context::default()), ..marian_config() };
        for (config, cause) in [
            (interleaved, "this is not the architecture of a marian model"),
            (with_context, "a marian model has nothing like embedding.speakers.weight"),
        ] {
            let (family, model) = (Family::find(&"marian".into()).unwrap(), Model::new(config));
            let error = export(&family, &model, &model.initial_weights(0)).unwrap_err();
            assert_eq!(error.to_string(), cause);
        }
    }
}
