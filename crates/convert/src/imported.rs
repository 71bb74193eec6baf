//! A model in memory, on its way from a published folder to a job or to a folder of mmt's.

use std::io;
use std::path::Path;

use mmt_dialogue::Side;
use mmt_model::{Config, ContextMixing, Heads, Model, Prompt, Vocabulary};
use mmt_spec::{Languages, Published, files};
use mmt_tokenizer::{Adaptation, Changed, Tokenizer};
use serde_json::Value;

use crate::family::Family;
use crate::folder::{self, NamedLanguages};
use crate::tensors::Tensors;
use crate::{Error, Result, output, weights};

pub struct Imported {
    pub model: Model,
    /// The flat buffer of the model's layout.
    pub weights: Vec<f32>,
    pub tokenizer: Tokenizer,
}

/// Reads the published model in `folder`. Where `languages` names none, the folder's own holds.
pub fn read(folder: &Path, languages: NamedLanguages) -> Result<Imported> {
    let config_file = folder.join(folder::CONFIG);
    let refuse = |problem| Error::in_file(&config_file, problem);
    let json: Value = folder::read_json(&config_file)?;
    let family = Family::find(&json["model_type"]).map_err(refuse)?;
    let (architecture, layout) = (family.read)(json).map_err(refuse)?;
    let tokenizer = Tokenizer::import(folder, layout).map_err(Error::input)?;
    let names_target = languages.target.is_some();
    let languages = languages.or_those_of(folder)?;
    let config =
        Config::new(languages, architecture, vocabulary(&tokenizer), None, Heads::default());
    let mut config = with_token_order(config, &tokenizer);
    // A multilingual OPUS-MT model names a group as its target, such as `mul`, which has no tag.
    // Unless one language is chosen from it, each text must then start with its own tag.
    let takes_typed_tags = layout.family == mmt_tokenizer::Family::Marian
        && !names_target
        && tokenizer.prompt(&config.languages).is_err();
    if !takes_typed_tags {
        config = with_prompts(config, &tokenizer)?;
    }
    config.check().map_err(refuse)?;

    let tensors = Tensors::read(folder)?;
    weights::find_output(&family, &tensors, &mut config);
    let model = Model::new(config);
    let weights = weights::import(&family, &model, tensors)?;
    Ok(Imported { model, weights, tokenizer })
}

/// Imports the model in `folder` into `output`, as [`read`] and [`Imported::save`] do.
pub fn import(folder: &Path, output: &Path, languages: NamedLanguages) -> Result<Model> {
    output::require_new(output)?;
    let imported = read(folder, languages)?;
    imported.save(output)?;
    Ok(imported.model)
}

impl Imported {
    /// Records where the model comes from.
    pub fn with_published(self, published: Published) -> Self {
        let config = Config { published: Some(published), ..self.model.config().clone() };
        Self { model: Model::new(config), ..self }
    }

    /// Fits the model to a job: to its languages, in one direction or both, and to its text.
    pub fn adapt(&self, adaptation: &Adaptation, both_directions: bool) -> Result<Self> {
        let Changed { tokenizer, old_ids } =
            self.tokenizer.adapt(adaptation).map_err(Error::input)?;
        let old = self.model.config();
        let (languages, tokens) = (adaptation.languages.clone(), vocabulary(&tokenizer));
        let config = Config::new(languages, old.architecture(), tokens, old.context, old.heads);
        let mut config = Config { both_directions, published: old.published.clone(), ..config };
        // A model that an earlier release imported takes context as a new import does.
        if old.special_tokens.unk.is_some() && old.context.is_none() {
            config.architecture.context_mixing = ContextMixing::Added;
        }
        let model = Model::new(with_prompts(with_token_order(config, &tokenizer), &tokenizer)?);
        let weights = model.with_tokens_of(&self.model, &self.weights, &old_ids);
        Ok(Self { model, weights, tokenizer })
    }

    /// Writes the model into `output`, which must be new or empty, and stays so on a failure.
    pub fn save(&self, output: &Path) -> Result<()> {
        output::write_whole(output, |draft| {
            let write = || {
                self.model.save(draft, &self.weights).map_err(io::Error::other)?;
                self.tokenizer.save(&draft.join(files::TOKENIZER)).map_err(io::Error::other)
            };
            write().map_err(Error::output(output))
        })
    }
}

fn vocabulary(tokenizer: &Tokenizer) -> Vocabulary {
    let (size, special_tokens) = (tokenizer.size(), tokenizer.special_tokens());
    Vocabulary { size, sha256: tokenizer.digest().into(), special_tokens }
}

/// Fills in what the tokenizer says of the config's directions.
fn with_prompts(config: Config, tokenizer: &Tokenizer) -> Result<Config> {
    let prompt_of = |languages: &Languages| {
        let prompt = tokenizer.prompt(languages).map_err(Error::input)?;
        Ok::<_, Error>(Prompt::new(prompt.source, prompt.target))
    };
    let prompt = prompt_of(&config.languages)?;
    let reverse_prompt = match prompt_of(&config.languages.reversed()) {
        Err(_) if !config.both_directions => Prompt::default(),
        found => found?,
    };
    Config { prompt, reverse_prompt, ..config }
        .with_formality_tags(|words| tokenizer.encode(words, Side::Source).map_err(Error::input))
}

fn with_token_order(config: Config, tokenizer: &Tokenizer) -> Config {
    let source_end = Some(tokenizer.source_end()).filter(|&end| end != config.special_tokens.eos);
    let output_tokens = Some(tokenizer.output_size()).filter(|&size| size != config.output_size());
    Config { source_end, output_tokens, ..config }
}
