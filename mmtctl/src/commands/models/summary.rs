//! What a command can learn of a saved model without tensor code.

use std::path::Path;

use mmt_proto::DownloadRequest;
use mmt_spec::{Languages, Published, files};
use serde::Deserialize;
use serde_json::Value;

use crate::client::Client;
use crate::failure::{Failure, Result};

/// A part of a saved model's `config.json`.
#[derive(Deserialize)]
pub struct Summary {
    pub languages: Languages,
    #[serde(default)]
    pub both_directions: bool,
    #[serde(default)]
    pub published: Option<Published>,
    #[serde(default)]
    reverse_prompt: Value,
    #[serde(default)]
    positions: Value,
}

impl Summary {
    pub fn read(model: &Path) -> Result<Self> {
        let path = model.join(files::MODEL_CONFIG);
        let summary = std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        summary.map_err(|cause| {
            let remedy = "--model takes the folder `model` of a job's output, a folder that \
                          `mmtctl import` has written, or hf:OWNER/NAME";
            Failure::Input(format!("{}: {cause}; {remedy}", path.display()))
        })
    }

    /// Reads a job's download only as far as this file, which comes before the weights.
    pub async fn of_job(client: &mut Client, job: &str) -> Result<Self> {
        let request = DownloadRequest { job: job.into(), ..DownloadRequest::default() };
        let mut chunks = client.jobs.download(request).await?.into_inner();
        let (name, mut json) =
            (format!("{}/{}", files::MODEL_DIR, files::MODEL_CONFIG), Vec::new());
        while let Some(chunk) =
            chunks.message().await?.filter(|it| it.path == name || json.is_empty())
        {
            json.extend(chunk.data.into_iter().filter(|_| chunk.path == name));
        }
        serde_json::from_slice(&json).map_err(|_| Failure::Input(format!("{job} has no model")))
    }

    /// The error says what the model translates instead.
    pub fn require(&self, wanted: &Languages) -> std::result::Result<(), String> {
        if self.both_directions && self.languages.reversed().is_same_direction(wanted) {
            return Ok(());
        }
        self.languages.require_one_of(std::slice::from_ref(wanted))
    }

    /// Whether it knows the opposite direction, or has a prefix or a tag under which to learn it.
    pub fn is_reversible(&self) -> bool {
        self.both_directions
            || self.reverse_prompt["source"].as_array().is_some_and(|tokens| !tokens.is_empty())
    }

    /// Of the families that mmt imports, only T5 has them.
    pub fn has_relative_positions(&self) -> bool {
        self.positions.get("relative").is_some()
    }
}
