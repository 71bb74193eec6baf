//! The tensor half of `mmtctl import`, which prints what it made as one line of JSON.

use std::path::PathBuf;
use std::process::ExitCode;

use mmt_convert::{Error, NamedLanguages};
use serde_json::json;

/// Turn a Hugging Face Marian folder into a saved model
#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
    output: PathBuf,
    #[arg(long)]
    source: Option<String>,
    #[arg(long)]
    target: Option<String>,
}

pub fn run(Args { folder, output, source, target }: Args) -> ExitCode {
    match mmt_convert::import(&folder, &output, NamedLanguages { source, target }) {
        Ok(model) => {
            let config = model.config();
            let summary = json!({
                "languages": config.languages,
                "parameters": model.parameter_count(),
                "vocabulary_size": config.vocabulary_size,
            });
            println!("{summary}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
        }
    }
}
