//! The options by which a command is given saved models to translate with.

use std::path::{Path, PathBuf};
use std::process::Command;

use mmt_spec::{Languages, files};
use serde::Deserialize;

use crate::failure::{Failure, Result};
use crate::local::sibling;

/// The most earlier turns that any model reads.
pub const HISTORY_TURNS: usize = 15;

#[derive(clap::Args)]
pub struct Models {
    /// The folder `model` of a job's output
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// A model of the other direction, for the other party's turns
    #[arg(long, value_name = "DIR")]
    reverse_model: Option<PathBuf>,
    /// How many hypotheses the search keeps; 1 is greedy
    #[arg(long, value_name = "N", default_value_t = 4)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=64))]
    beam: u8,
    /// Higher values favour longer translations
    #[arg(long, value_name = "X", default_value_t = 0.6, value_parser = length_penalty)]
    length_penalty: f32,
    /// Where to compute
    #[arg(long, default_value = "auto", value_parser = ["auto", "cpu", "cuda"])]
    device: String,
}

fn length_penalty(text: &str) -> std::result::Result<f32, &'static str> {
    text.parse().ok().filter(|x| (0.0..=10.0).contains(x)).ok_or("not a number from 0 to 10")
}

impl Models {
    /// The direction of `--model`.
    pub fn languages(&self) -> Result<Languages> {
        languages(&self.model)
    }

    pub fn has_reverse(&self) -> bool {
        self.reverse_model.is_some()
    }

    /// The worker's command of that name, with these models.
    pub fn command(&self, name: &str) -> Result<Command> {
        let mut command = sibling("mmt-worker")?;
        command.args([name, "--device", &self.device, "--model"]).arg(&self.model);
        command.arg(format!("--beam={}", self.beam));
        command.arg(format!("--length-penalty={}", self.length_penalty));
        if let Some(folder) = &self.reverse_model {
            command.arg("--reverse-model").arg(folder);
        }
        Ok(command)
    }
}

/// The direction of a saved model.
pub fn languages(model: &Path) -> Result<Languages> {
    #[derive(Deserialize)]
    struct Config {
        languages: Languages,
    }

    let path = model.join(files::MODEL_CONFIG);
    let config = std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice::<Config>(&json)?));
    config.map(|config| config.languages).map_err(|cause| {
        let remedy = "--model takes the folder `model` of a job's output";
        Failure::Input(format!("{}: {cause}; {remedy}", path.display()))
    })
}
