//! The `export` command. Only the worker links tensor code, so it does the work.

use std::path::PathBuf;

use mmt_spec::Languages;
use mmt_translate_protocol::{Export, Tool};

use super::input::one_of;
use super::models::worker::Worker;
use super::models::{Summary, language_pair, published};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{one_line, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// A saved model's folder, or a name such as hf:google-t5/t5-small
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// A new folder
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The tool that will run the model
    #[arg(long, value_name = "TOOL", value_parser = one_of::<Tool>(&["transformers", "ctranslate2"]))]
    to: Tool,
    /// Export a model that reads earlier turns, without the parts that read them
    #[arg(long)]
    drop_context: bool,
    /// The direction of an hf: model, as in en,de [default: the model's own]
    #[arg(long, value_name = "SOURCE,TARGET", value_parser = language_pair)]
    languages: Option<Languages>,
}

pub fn run(args: Args, global: &Global) -> Result {
    let model = published::locate(&args.model, args.languages.as_ref())?;
    if let Some(wanted) = &args.languages {
        let refuse = |problem| Failure::Input(format!("--languages: {problem}"));
        Summary::read(&model)?.require(wanted).map_err(refuse)?;
    }
    let exported = Worker::start()?.call(Export {
        model: model.into(),
        output: args.output.clone().into(),
        tool: args.to,
        drop_context: args.drop_context,
    })?;
    if global.json {
        return print_json(&exported);
    }
    let directions: Vec<_> = exported.directions.iter().map(Languages::to_string).collect();
    print(one_line(&format!(
        "{}: {} for {}, {} parameters{}; its README.md shows how to run it",
        args.output.display(),
        directions.join(" and "),
        args.to,
        exported.parameters,
        if exported.dropped_context { ", without context" } else { "" },
    )))
}
