//! A job as a tree of values: parsed from YAML, changed by `extends`, `--set` or a sweep, and
//! decoded into a [`Job`]. Nothing here reads a file.

mod decode;
pub(crate) mod deletions;
mod merge;
mod outline;
pub(crate) mod tree;
pub(crate) mod yaml;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::decode::Decoder;
pub(crate) use self::merge::{Setting, merge};
pub(crate) use self::outline::Outline;
use crate::{Job, Problem};

pub(crate) fn decode(tree: &Value) -> Result<Job, Problem> {
    Job::deserialize(Decoder(tree))
}

impl Job {
    /// The job as `--set` would leave it. Its defaults must still be open, to follow the change.
    pub(crate) fn with(&self, settings: &IndexMap<String, Value>) -> Result<Self, Problem> {
        let mut tree = serde_json::to_value(self).map_err(Problem::new)?;
        // Reading the job has settled these two. Where they have their defaults, reopen them.
        if let Some(model) = &self.model {
            let written = tree["model"].as_object_mut().expect("a model is a map");
            written.retain(|key, _| match key.as_str() {
                "decoder_layers" => model.decoder_layers != model.layers,
                "output_bias" => model.output_bias == model.tie_output,
                _ => true,
            });
        }
        for (key, value) in settings {
            Setting::new(key, value.clone())?.apply(&mut tree)?;
        }
        if !tree["model"]["preset"].is_null() {
            let remedy = "give `model` values such as {width: 1024, ffn: 4096, heads: 16}";
            return Err(Problem::new(format!("a sweep cannot change the preset; {remedy}")));
        }
        decode(&tree)
    }
}
