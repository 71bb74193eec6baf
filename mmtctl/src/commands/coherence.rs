//! `coherence`: how well each run's translations fit the turns before them.

use std::path::PathBuf;

use mmt_evaluation::coherence::{self, CONTEXTS, Coherence};
use mmt_spec::{Format, Languages};
use serde_json::json;

use super::compare::SignificanceArgs;
use super::input::{self, one_of};
use super::runs::RunArgs;
use crate::failure::{Failure, Result};
use crate::table::TableArgs;
use crate::terminal::{note, one_line, print, print_json};
use crate::{Global, view};

const FORMATS: [&str; 6] = ["jsonl", "bcontrast", "bmeld", "taskmaster", "dailydialog", "wmt-chat"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    runs: RunArgs,
    /// Dialogues in the translations' language, to learn the word vectors from
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    train: Vec<PathBuf>,
    /// Their format [default: plain lines]
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<Format>(&FORMATS))]
    train_format: Option<Format>,
    #[command(flatten)]
    significance: SignificanceArgs,
    #[command(flatten)]
    style: TableArgs,
}

pub async fn run(mut args: Args, global: &Global) -> Result {
    let runs = args.runs.load(global).await?;
    let languages = coherence::languages(&runs.systems.test)?;
    let texts = training_texts(&args, &languages)?;
    let Coherence { comparison, turns, coverage } =
        coherence::compare(&runs.systems, &texts, args.significance.options())?;
    let known = format!("{:.1}% of the references' words have a vector", 100.0 * coverage);
    if coverage < 0.5 {
        let language = one_line(&languages.target);
        note(format!("warning: only {known}; is --train in {language}, and large enough?"));
    }

    if global.json {
        let about = json!({"test": runs.title, "turns": turns, "coverage": coverage});
        return print_json(&comparison.json(about));
    }
    let mut cosines = view::comparison(&comparison, 0..CONTEXTS, Vec::new());
    cosines.notes = vec!["Above, the cosine; below, 0.5 · cosine + 0.5.".into()];
    let turns = turns.map(|count| count.to_string()).join(", ");
    let about =
        format!("{} The columns are means over {turns} turns. {known}.", runs.description());
    let scaled = view::comparison(&comparison, CONTEXTS..comparison.measures.len(), vec![about]);
    print([cosines, scaled].map(|table| table.render(args.style.table)).join("\n\n"))
}

fn training_texts(args: &Args, languages: &Languages) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for path in &args.train {
        let found = match args.train_format {
            // A file that names no language is taken to be in the translations'.
            Some(format) => {
                let dialogues = input::dialogues(path, format, &languages.reversed())?;
                coherence::target_texts(dialogues, languages)
            }
            None => input::lines(path)?,
        };
        if found.is_empty() {
            let (path, target) = (path.display(), &languages.target);
            return Err(Failure::Input(format!("{path} has no text in {target}")));
        }
        texts.extend(found);
    }
    Ok(texts)
}
