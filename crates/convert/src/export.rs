//! Writes a saved model in the form that another tool runs.

mod ctranslate2;
mod interleaved;
mod transformers;

use std::path::Path;

use mmt_model::{Config, Heads, Model};
use mmt_spec::files;
use mmt_tokenizer::Tokenizer;

use crate::{Error, Result, output};

/// A program that mmt can export models to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Transformers,
    CTranslate2,
}

/// Exports the saved model in `folder` into `output`, which must be new or empty, and stays so on a
/// failure. Any context encoder and heads are dropped, and the model that is left is returned.
pub fn export(folder: &Path, output: &Path, tool: Tool) -> Result<Model> {
    output::require_new(output)?;
    let (model, weights) = load_sentence_level(folder)?;
    let (config, path) = (model.config(), folder.join(files::TOKENIZER));
    let tokenizer = Tokenizer::load(&path).map_err(Error::input)?;
    if tokenizer.digest() != config.vocabulary_sha256 {
        return Err(Error::in_file(&path, "is not the vocabulary of the model beside it"));
    }
    output::write_whole(output, |draft| {
        tokenizer.export(draft, &config.languages).map_err(Error::input)?;
        match tool {
            Tool::Transformers => transformers::write(draft, &model, weights),
            Tool::CTranslate2 => ctranslate2::write(draft, &model, &weights, &tokenizer),
        }
    })?;
    Ok(model)
}

fn load_sentence_level(folder: &Path) -> Result<(Model, Vec<f32>)> {
    let (whole, weights) = Model::load(folder).map_err(Error::input)?;
    let config = Config { context: None, heads: Heads::default(), ..whole.config().clone() };
    let model = Model::new(config);
    let mut kept = vec![0.0; model.layout().size()];
    model.inherit(&mut kept, &whole, &weights);
    Ok((model, kept))
}

/// Lists the tokens among the first `count` that mmt's search never picks.
fn never_generated(config: &Config, count: usize) -> Vec<u32> {
    let special = config.special_tokens;
    let mut tokens: Vec<_> = special.ids().into_iter().chain(special.unk).collect();
    tokens.retain(|&token| token != special.eos && (token as usize) < count);
    tokens.sort_unstable();
    tokens.dedup();
    tokens
}
