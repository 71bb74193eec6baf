//! The options by which a command is given saved models to translate with.

pub mod worker;

use std::path::{Path, PathBuf};

use mmt_spec::{Languages, files};
use mmt_translate_protocol::{Device, Load};
use serde::Deserialize;

use super::input::one_of;
use crate::failure::{Failure, Result};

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
    #[arg(long, default_value = "auto", value_parser = one_of::<Device>(&["auto", "cpu", "cuda"]))]
    device: Device,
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

    /// The call that has a worker load these models.
    pub fn load(&self) -> Load {
        Load {
            reverse_model: self.reverse_model.clone().map(Into::into),
            beam: self.beam.into(),
            length_penalty: self.length_penalty,
            ..Load::new(self.model.clone().into(), self.device)
        }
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
