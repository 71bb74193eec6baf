//! `ratings`: the human evaluation of Zhou et al., section 4.7.2.

mod read;
mod sheet;
mod write;

use serde::{Deserialize, Serialize};

use crate::Global;
use crate::failure::Result;

const KEY_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a blinded, shuffled sheet for each rater
    Write(Box<write::Args>),
    /// Read the filled sheets into each system's means, and Fleiss' kappa
    Read(read::Args),
}

/// What the sheets hide.
#[derive(Serialize, Deserialize)]
struct Key {
    version: u32,
    systems: Vec<String>,
    rows: Vec<KeyRow>,
}

#[derive(Serialize, Deserialize)]
struct KeyRow {
    id: String,
    /// The turn's line among the translations, from 1.
    line: usize,
    /// Indices of the systems that gave this translation.
    systems: Vec<usize>,
}

pub async fn run(args: Args, global: &Global) -> Result {
    match args.action {
        Action::Write(args) => write::run(*args, global).await,
        Action::Read(args) => read::run(args, global),
    }
}
