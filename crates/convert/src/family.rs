//! The families of published models. Each is a table of tensor names, with a reader and a writer
//! of its `config.json`.

mod bart;
mod m2m100;
mod marian;
mod mbart;
mod pegasus;
mod t5;

use std::ops::Range;

use mmt_model::{Architecture, Config};
use mmt_tokenizer::Layout;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::bart::NORM_EPSILON as BART_NORM_EPSILON;

/// A model that two families can express is exported as the first.
const FAMILIES: [Family; 5] = [t5::T5, t5::MT5, m2m100::FAMILY, mbart::FAMILY, marian::FAMILY];
const MAX_TOKENS: usize = 1 << 22;

/// Pairs each of mmt's parameters with the tensors that it stacks. In a name, `*` stands for one
/// part between dots, such as a stack, a layer's number or `bias`. A tensor's `*`s take the parts
/// that the parameter's matched, in the same order. The first line that matches holds.
pub(crate) type Names = &'static [(&'static str, &'static [&'static str])];

#[derive(Clone, Copy)]
pub(crate) struct Family {
    /// What `config.json` calls the family.
    pub model_type: &'static str,
    /// Reads a `config.json`. Whether the output is tied and has a bias is left to the tensors.
    pub read: fn(Value) -> Result<(Architecture, Layout), String>,
    /// Gives the keys of `config.json` that describe an architecture. [`Self::read`] undoes it.
    write: fn(&Architecture) -> Value,
    /// Gives the tables of names for an architecture.
    names: fn(&Architecture) -> Vec<Names>,
    /// Names the word embedding that both stacks share, the encoder's, and the decoder's.
    pub words: [&'static str; 3],
    /// Whether `transformers` shares it between the stacks even where the output is not tied.
    pub always_shares_words: bool,
    /// Names the tables of sinusoids that `transformers` expects a file to hold.
    pub sinusoids: &'static [&'static str],
    /// Lists the tensors that a file may hold, and that no model reads.
    unused: &'static [&'static str],
}

impl Family {
    /// The error lists the families that there are.
    pub fn find(model_type: &Value) -> Result<Self, String> {
        FAMILIES.into_iter().find(|family| model_type == family.model_type).ok_or_else(|| {
            let known = FAMILIES.map(|family| format!("{:?}", family.model_type)).join(", ");
            format!("model_type is {model_type}, and mmt imports {known}")
        })
    }

    /// Finds a family that can compute what this model does without its context.
    pub fn of(config: &Config) -> Option<Self> {
        FAMILIES.into_iter().chain([pegasus::FAMILY]).find(|family| family.can_express(config))
    }

    /// Whether the `config.json` that it writes for this model reads back as the same model.
    fn can_express(&self, config: &Config) -> bool {
        let (wanted, shape) = (&config.architecture, config.shape());
        (self.read)(self.config_json(config)).is_ok_and(|(found, layout)| {
            let has_bias = self.tensors_of(wanted, "output.bias").is_some();
            let found = Architecture {
                shape: mmt_spec::Model {
                    attention_dropout: shape.attention_dropout,
                    relu_dropout: shape.relu_dropout,
                    tie_output: shape.tie_output,
                    output_bias: shape.output_bias && has_bias,
                    ..found.shape
                },
                context_mixing: wanted.context_mixing,
                ..found
            };
            found == *wanted && layout.target_size.is_some() == config.source_end.is_some()
        })
    }

    /// The `config.json` that `transformers` builds this model from.
    pub fn config_json(&self, config: &Config) -> Value {
        let (special, tokens) = (config.special_tokens, Tokens::of(config));
        let mut json = (self.write)(&config.architecture);
        json["model_type"] = json!(self.model_type);
        json["is_encoder_decoder"] = json!(true);
        json["vocab_size"] = json!(tokens.source_rows);
        json["pad_token_id"] = json!(special.pad);
        json["decoder_start_token_id"] = json!(special.bos);
        json["eos_token_id"] = json!(special.eos);
        if let Some(target) = tokens.target {
            json["decoder_vocab_size"] = json!(target);
            json["share_encoder_decoder_embeddings"] = json!(false);
        }
        json
    }

    /// Names the tensors that make up one of mmt's parameters, if the family has it.
    pub fn tensors_of(&self, architecture: &Architecture, parameter: &str) -> Option<Vec<String>> {
        (self.names)(architecture).into_iter().find_map(|names| rename(names, parameter))
    }

    pub fn ignores(&self, tensor: &str) -> bool {
        self.unused.iter().any(|pattern| wildcards(pattern, tensor).is_some())
    }
}

/// Looks a parameter up in a table of names.
pub(crate) fn rename(names: Names, parameter: &str) -> Option<Vec<String>> {
    names.iter().find_map(|(pattern, tensors)| {
        let parts = wildcards(pattern, parameter)?;
        let fill = |tensor: &&str| {
            parts.iter().fold(tensor.to_string(), |name, part| name.replacen('*', part, 1))
        };
        Some(tensors.iter().map(fill).collect())
    })
}

/// How many of a model's tokens a family's tensors hold.
#[derive(Clone, Copy)]
pub(crate) struct Tokens {
    /// This leaves out `<sep>` and `[cls]` where an import appended them.
    all: usize,
    /// With separate vocabularies, so many of the first are the target's, and the rest the source's.
    pub target: Option<usize>,
    /// `transformers` pads both sides with one id, so the source's table must reach that far.
    pub source_rows: usize,
}

impl Tokens {
    pub fn of(config: &Config) -> Self {
        let (size, special) = (config.vocabulary_size, config.special_tokens);
        let all = if special.sep as usize + 2 == size { size - 2 } else { size };
        // `</s>` has the same id in both vocabularies.
        let target =
            config.source_end.map(|end| (end.saturating_sub(special.eos) as usize).min(all));
        let source_rows = (all - target.unwrap_or(0)).max(special.pad as usize + 1);
        Self { all, target, source_rows }
    }

    pub fn of_source(self) -> Range<usize> {
        self.target.unwrap_or(0)..self.all
    }

    pub fn of_target(self) -> Range<usize> {
        0..self.target.unwrap_or(self.all)
    }
}

/// Reads a config. The keys that it leaves out have the `defaults` of its class in `transformers`.
fn parse<T: DeserializeOwned>(json: Value, mut defaults: Value) -> Result<T, String> {
    let written = json.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    written.for_each(|(key, value)| defaults[key] = value.clone());
    serde_path_to_error::deserialize(defaults).map_err(|cause| cause.to_string())
}

/// Refuses sizes and ids that no tokenizer can have.
fn checked(layout: Layout) -> Result<Layout, String> {
    let Layout { size, target_size, pad, bos, eos, .. } = layout;
    for (key, tokens) in [("vocab_size", size), ("decoder_vocab_size", target_size.unwrap_or(size))]
    {
        if tokens > MAX_TOKENS {
            return Err(format!("{key} is {tokens}, and at most {MAX_TOKENS}"));
        } else if pad.max(bos).max(eos) as usize >= tokens {
            return Err(format!("the id of a special token lies beyond the {key} of {tokens}"));
        }
    }
    if eos == pad {
        return Err("mmt needs an eos_token_id that is not the pad_token_id".into());
    }
    Ok(layout)
}

/// Gives what each `*` of `pattern` stands for, if `name` matches it.
fn wildcards<'a>(pattern: &str, name: &'a str) -> Option<Vec<&'a str>> {
    let pairs = || pattern.split('.').zip(name.split('.'));
    let matches = pattern.split('.').count() == name.split('.').count()
        && pairs().all(|(wanted, part)| wanted == "*" || wanted == part);
    matches.then(|| pairs().filter(|(wanted, _)| *wanted == "*").map(|(_, part)| part).collect())
}
