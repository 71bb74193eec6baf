//! `import`. Only the worker links tensor code, so it does the work.

use std::path::PathBuf;
use std::process::Stdio;

use mmt_spec::Languages;
use serde::{Deserialize, Serialize};

use super::translate::verdict;
use crate::Global;
use crate::failure::{Failure, Result};
use crate::local::sibling;
use crate::terminal::{one_line, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// A Marian (OPUS-MT) model's folder, as downloaded from Hugging Face
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A new folder, for `init:` and `translate --model`
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The language that it translates from, as your data names it [default: the folder's]
    #[arg(long, value_name = "LANGUAGE")]
    source: Option<String>,
    /// The language that it translates into [default: the folder's]
    #[arg(long, value_name = "LANGUAGE")]
    target: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Imported {
    languages: Languages,
    parameters: u64,
    vocabulary_size: u64,
}

pub fn run(args: Args, global: &Global) -> Result {
    let mut command = sibling("mmt-worker")?;
    command.arg("import").stderr(Stdio::inherit());
    command.args(args.source.map(|language| format!("--source={language}")));
    command.args(args.target.map(|language| format!("--target={language}")));
    let ended = command.arg("--").args([&args.folder, &args.output]).output();
    let ended = ended.map_err(Failure::cannot("run mmt-worker"))?;
    verdict(ended.status)?;

    let imported: Imported = serde_json::from_slice(&ended.stdout)
        .map_err(Failure::cannot("read mmt-worker's answer"))?;
    if global.json {
        return print_json(&imported);
    }
    let Imported { languages: Languages { source, target }, parameters, vocabulary_size } =
        imported;
    print(one_line(&format!(
        "{}: {source} to {target}, {parameters} parameters, {vocabulary_size} tokens",
        args.output.display()
    )))
}
