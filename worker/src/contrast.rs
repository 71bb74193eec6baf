//! The tensor half of `mmtctl contrast`: `jsonl` dialogues in, and for each spoken turn its greedy
//! translation and the log-probability of its reference out.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use mmt_spec::{Format, Source};
use mmt_train::{Error, Result};
use serde_json::json;

use crate::translate::{Device, exit, load};

const INPUT: &str = "standard input";

/// Translate the dialogues on standard input, and weigh their references
#[derive(clap::Args)]
pub struct Args {
    /// A saved model's folder
    #[arg(long)]
    model: PathBuf,
    #[arg(long, value_enum, default_value_t = Device::Auto)]
    device: Device,
}

pub fn run(args: Args) -> ExitCode {
    exit(mmt_train::with_threads(0, || contrast(&args)))
}

fn contrast(args: &Args) -> Result<()> {
    let dialogues = mmt_dialogue::read_stream(INPUT, io::stdin(), &Source::new(Format::Jsonl))?;
    let mut translator = load(&args.model, args.device, 1, 0.0)?;
    let corpus = translator.encode(INPUT, &dialogues)?;
    let turns = corpus.scored(translator.context())?;
    let translations = translator.translate(&turns)?;
    for (text, weight) in translations.iter().zip(translator.log_probabilities(&turns)?) {
        writeln!(io::stdout(), "{}", json!({"translation": text, "log_probability": weight}))
            .map_err(|cause| Error::Io { path: "standard output".into(), cause })?;
    }
    Ok(())
}
