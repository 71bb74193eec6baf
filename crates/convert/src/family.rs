//! The families of published models. Each is a table of tensor names, and a reader of its config.

mod marian;

use std::path::Path;

use mmt_model::Architecture;
use mmt_tokenizer::Tokenizer;
use serde_json::Value;

use crate::Result;

const FAMILIES: [Family; 1] = [marian::FAMILY];

/// In its names, `*` stands for one part between dots, such as a stack, a layer's number or `bias`.
pub(crate) struct Family {
    /// What `config.json` calls the family.
    pub model_type: &'static str,
    /// Reads the architecture and the tokenizer from a folder, given its `config.json`.
    pub read: fn(&Path, Value) -> Result<(Architecture, Tokenizer)>,
    /// Whether a model of the family can compute what this architecture does.
    pub can_express: fn(&Architecture) -> bool,
    /// Pairs each of mmt's parameters with the tensors that it stacks. A tensor's `*`s take the
    /// parts that the parameter's matched, in the same order.
    pub names: &'static [(&'static str, &'static [&'static str])],
    /// Pairs another name that a file may give a tensor with its usual one.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Lists the vectors that the family stores as matrices of one row.
    pub row_vectors: &'static [&'static str],
    /// Lists the tensors that a file may hold, and that mmt computes itself.
    pub computed: &'static [&'static str],
}

impl Family {
    /// The error lists the families that there are.
    pub fn find(model_type: &Value) -> Result<Self, String> {
        FAMILIES.into_iter().find(|family| model_type == family.model_type).ok_or_else(|| {
            let known = FAMILIES.map(|family| format!("{:?}", family.model_type)).join(", ");
            format!("model_type is {model_type}, and mmt imports {known}")
        })
    }

    /// Names the tensors that make up one of mmt's parameters, if the family has it.
    pub fn tensors_of(&self, parameter: &str) -> Option<Vec<String>> {
        self.names.iter().find_map(|(pattern, tensors)| {
            let parts = wildcards(pattern, parameter)?;
            let fill = |tensor: &&str| {
                parts.iter().fold(tensor.to_string(), |name, part| name.replacen('*', part, 1))
            };
            Some(tensors.iter().map(fill).collect())
        })
    }

    /// Lists all the names that a file may give `tensor`, with the usual one first.
    pub fn spellings<'a>(&self, tensor: &'a str) -> Vec<&'a str> {
        let aliases = self.aliases.iter().filter(|(_, usual)| *usual == tensor);
        [tensor].into_iter().chain(aliases.map(|(alias, _)| *alias)).collect()
    }

    pub fn computes(&self, tensor: &str) -> bool {
        self.computed.iter().any(|pattern| wildcards(pattern, tensor).is_some())
    }
}

/// Gives what each `*` of `pattern` stands for, if `name` matches it.
fn wildcards<'a>(pattern: &str, name: &'a str) -> Option<Vec<&'a str>> {
    let pairs = || pattern.split('.').zip(name.split('.'));
    let matches = pattern.split('.').count() == name.split('.').count()
        && pairs().all(|(wanted, part)| wanted == "*" || wanted == part);
    matches.then(|| pairs().filter(|(wanted, _)| *wanted == "*").map(|(_, part)| part).collect())
}
