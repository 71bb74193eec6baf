//! The tensor half of `mmtctl contrast`: `jsonl` dialogues in, and for each spoken turn its greedy
//! translation and the log-probability of its reference out.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use mmt_spec::{Format, Source};
use mmt_translate::ChatTranslator;
use mmt_translate::protocol::{Device, Load, Translate};
use serde_json::json;

/// Translate the dialogues on standard input, and weigh their references
#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    model: OsString,
    #[arg(long)]
    device: Device,
}

pub fn run(args: Args) -> ExitCode {
    let Err(error) = mmt_train::with_threads(0, || contrast(args)) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::from(if error.is_permanent() { 2 } else { 1 })
}

fn contrast(Args { model, device }: Args) -> mmt_train::Result<()> {
    let dialogues = mmt_dialogue::read_stream("stdin", io::stdin(), &Source::new(Format::Jsonl))?;
    let load = Load { model, reverse_model: None, beam: 1, length_penalty: 0.0, device };
    let (mut translator, _) = ChatTranslator::load(&load)?;
    let answers = translator.translate(dialogues.iter().cloned().map(Translate::file).collect())?;
    for (dialogue, answer) in dialogues.into_iter().zip(answers) {
        let found = answer.map_err(|refusal| mmt_train::Error::Invalid(refusal.to_string()))?;
        for (one, score) in found.iter().zip(translator.score_references(dialogue)?) {
            println!(
                "{}",
                json!({"translation": one.text, "log_probability": score.log_probability})
            );
        }
    }
    Ok(())
}
