//! The `import` command. Only the worker links tensor code, so it does the work.

use std::path::PathBuf;

use mmt_hub::{Hub, Name};
use mmt_spec::Languages;
use mmt_translate_protocol::{Import, Imported};

use super::models::published;
use super::models::worker::Worker;
use crate::Global;
use crate::failure::Result;
use crate::terminal::{one_line, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// A name such as hf:google-t5/t5-small, or a model's folder as Hugging Face holds it
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// A new folder, for `init:` and `translate --model`
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The language that it translates from, as your data names it [default: the model's own]
    #[arg(long, value_name = "LANGUAGE")]
    source: Option<String>,
    /// The language that it translates into [default: the model's own]
    #[arg(long, value_name = "LANGUAGE")]
    target: Option<String>,
}

pub fn run(args: Args, global: &Global) -> Result {
    let imported = match Name::of(&args.model)? {
        Some(name) => {
            let hub = Hub::from_environment()?;
            let model = hub.find(&name)?;
            let own = model.only_direction();
            let source = args.source.or(own.as_ref().map(|own| own.source.clone()));
            let Some((source, target)) = source.zip(args.target.or(own.map(|own| own.target)))
            else {
                return Err(published::needs_languages(&name, "--source en --target de"));
            };
            published::import(&hub, &model, Languages { source, target }, &args.output)?
        }
        None => Worker::start()?.call(Import {
            folder: args.model.into(),
            output: args.output.clone().into(),
            source: args.source,
            target: args.target,
        })?,
    };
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
