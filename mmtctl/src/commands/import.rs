//! The `import` command. Only the worker links tensor code, so it does the work.

use std::path::PathBuf;

use mmt_spec::Languages;
use mmt_translate_protocol::{Import, Imported};

use super::models::worker::Worker;
use crate::Global;
use crate::failure::Result;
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

pub fn run(args: Args, global: &Global) -> Result {
    let imported = Worker::start()?.call(Import {
        folder: args.folder.into(),
        output: args.output.clone().into(),
        source: args.source,
        target: args.target,
    })?;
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
