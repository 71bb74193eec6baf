//! Moves weights between a family's tensors and mmt's flat buffer, in either direction.

use std::borrow::Cow;
use std::ops::Range;

use mmt_model::{BY_TOKEN, Config, Model};

use crate::family::{Family, Tokens};
use crate::tensors::Tensors;
use crate::{Error, Result};

const WORDS: &str = "embedding.words.weight";
/// Every family calls its output projection so.
const LM_HEAD: &str = "lm_head.weight";

/// One of a family's tensors, and where its values lie in the flat buffer.
struct Placement {
    /// A file may hold it under any of these names. The first is the usual one.
    names: Vec<String>,
    shape: Vec<usize>,
    range: Range<usize>,
}

/// Applies the family's table to a model. Both directions follow the result.
fn placements(family: &Family, model: &Model) -> Result<Vec<Placement>> {
    let (config, mut placements) = (model.config(), Vec::new());
    let tokens = Tokens::of(config);
    for (parameter, param, mut shape) in model.tensors() {
        let start = param.range().start;
        if parameter == WORDS {
            let width = param.columns;
            placements.extend(word_tables(family, config).into_iter().map(|(names, rows)| {
                let range = start + rows.start * width..start + rows.end * width;
                let names = names.into_iter().map(str::to_owned).collect();
                Placement { names, shape: vec![rows.len(), width], range }
            }));
            continue;
        }
        let names = match parameter {
            "output.weight" => Some(vec![LM_HEAD.to_owned()]),
            _ => family.tensors_of(&config.architecture, parameter),
        };
        let names = names.ok_or_else(|| {
            Error::Input(format!("a {} model has nothing like {parameter}", family.model_type))
        })?;
        if BY_TOKEN.contains(&parameter) {
            shape[0] = tokens.of_target().len();
        }
        shape[0] /= names.len();
        if parameter == "output.bias" {
            shape.insert(0, 1);
        }
        let size: usize = shape.iter().product();
        for (part, name) in names.into_iter().enumerate() {
            let range = start + part * size..start + (part + 1) * size;
            placements.push(Placement { names: vec![name], shape: shape.clone(), range });
        }
    }
    Ok(placements)
}

/// Gives the names of each tensor of word embeddings, and its rows in mmt's one table. The
/// decoder's comes first.
fn word_tables(family: &Family, config: &Config) -> Vec<(Vec<&'static str>, Range<usize>)> {
    let ([_, of_encoder, of_decoder], tokens) = (family.words, Tokens::of(config));
    let mut tables = match tokens.target {
        None => vec![(family.words.to_vec(), tokens.of_target())],
        Some(_) => {
            vec![(vec![of_decoder], tokens.of_target()), (vec![of_encoder], tokens.of_source())]
        }
    };
    tables[0].0.extend(config.shape().tie_output.then_some(LM_HEAD));
    tables
}

/// Lets the tensors say whether the output is tied and has a bias, as `transformers` does.
pub(crate) fn find_output(family: &Family, tensors: &Tensors, config: &mut Config) {
    let is_own = word_tables(family, config)[0].0.iter().any(|name| tensors.differ(name, LM_HEAD));
    let bias = family.tensors_of(&config.architecture, "output.bias");
    config.architecture.shape.tie_output = !is_own;
    config.architecture.shape.output_bias = bias.is_some_and(|names| tensors.has(&names[0]));
}

/// Gives the model's flat weights.
pub(crate) fn import(family: &Family, model: &Model, mut tensors: Tensors) -> Result<Vec<f32>> {
    // Shapes are checked first, so that a wrong config allocates no more than the file holds.
    let mut found = Vec::new();
    for Placement { names, shape, range } in placements(family, model)? {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        found.push((tensors.take(&names, &shape)?, range));
    }
    tensors.refuse_the_rest(|name| family.ignores(name))?;
    let mut flat = vec![0.0; model.layout().size()];
    for (tensor, range) in found {
        tensors.copy(&tensor, &mut flat[range])?;
    }

    // mmt's own two tokens start as the published ones that are most like them.
    let (config, special) = (model.config(), model.config().special_tokens);
    let (_, words) =
        model.layout().params().find(|(name, _)| *name == WORDS).expect("it has words");
    let row = |id: u32| words.select_rows(id as usize..id as usize + 1).range();
    flat.copy_within(row(config.source_end.unwrap_or(special.eos)), row(special.sep).start);
    flat.copy_within(row(special.unk.unwrap_or(special.bos)), row(special.cls).start);
    Ok(flat)
}

/// A tensor as `transformers` reads it.
pub(crate) struct Exported<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Cow<'a, [f32]>,
}

/// Gives the tensors of a model that the family can express.
pub(crate) fn export<'a>(
    family: &Family,
    model: &Model,
    weights: &'a [f32],
) -> Result<Vec<Exported<'a>>> {
    // `transformers` ties nothing under such a config, which T5 has if it does not scale its output.
    let says_untied = family.config_json(model.config())["tie_word_embeddings"] == false;
    let needs_copy = |name: &str| says_untied && (name == LM_HEAD || !family.always_shares_words);
    let mut tensors = Vec::new();
    for Placement { names, mut shape, range } in placements(family, model)? {
        let mut values = Cow::Borrowed(&weights[range]);
        if names[0] == family.words[1] {
            shape[0] = Tokens::of(model.config()).source_rows;
            values.to_mut().resize(shape[0] * shape[1], 0.0);
        }
        for (place, name) in names.into_iter().enumerate() {
            if place == 0 || needs_copy(&name) {
                tensors.push(Exported { name, shape: shape.clone(), values: values.clone() });
            }
        }
    }
    Ok(tensors)
}
