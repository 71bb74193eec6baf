//! `contrast`: whether models prefer the translation that the context calls for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mmt_dialogue::{Dialogue, TurnId};
use mmt_evaluation::contrast::{Answers, ContrastiveTest, Outcome};
use mmt_spec::{Languages, files};
use mmt_translate_protocol::{Device, Load, ReferenceScore, Score, Translate, Translation};
use serde_json::json;

use super::input::one_of;
use super::models::Summary;
use super::models::published::locate;
use super::models::worker::Worker;
use super::references::ReferenceArgs;
use super::runs::labelled;
use crate::Global;
use crate::failure::Result;
use crate::table::{Table, TableArgs};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Output folders, the folder `model` of each, or hf: names. NAME=DIR names a row
    #[arg(value_name = "DIR", required = true)]
    models: Vec<String>,
    #[command(flatten)]
    correct: ReferenceArgs,
    /// For each of --ref's references, one that the context rules out, or the same again
    #[arg(long, value_name = "FILE")]
    incorrect: PathBuf,
    /// That file is tokenised, and perhaps split by BPE, as UMD's is
    #[arg(long)]
    tokenized: bool,
    /// Where to compute
    #[arg(long, default_value = "auto", value_parser = one_of::<Device>(&["auto", "cpu", "cuda"]))]
    device: Device,
    #[command(flatten)]
    style: TableArgs,
}

pub fn run(mut args: Args, global: &Global) -> Result {
    let models =
        args.models.iter().map(|argument| model(argument, args.correct.languages.as_ref()));
    let models: Vec<_> = models.collect::<Result<_>>()?;
    let languages = |model: &Path| Summary::read(model).map(|model| model.languages);
    args.correct.language.get_or_insert(languages(&models[0].1)?.target);
    let correct = args.correct.require(None)?;
    let incorrect = args.correct.translations(&args.incorrect, &correct)?;
    let file = args.incorrect.display().to_string();
    let test = ContrastiveTest::new(&correct, incorrect, &file, args.tokenized)?;

    let mut rows = Vec::new();
    for (name, folder) in models {
        let dialogues = test.dialogues(&name, &languages(&folder)?)?;
        rows.push(test.judge(name, &ask(folder, args.device, dialogues)?)?);
    }
    let (turns, pairs) = (test.turns(), test.pairs());
    if global.json {
        return print_json(&json!({"turns": turns, "pairs": pairs, "systems": rows}));
    }
    print(table(&rows, turns, pairs).render(args.style.table))
}

/// A row's name, and its saved model.
fn model(argument: &str, languages: Option<&Languages>) -> Result<(String, PathBuf)> {
    let (label, path) = labelled(argument);
    let inner = Path::new(path).join(files::MODEL_DIR);
    let folder = if inner.is_dir() { inner } else { locate(path.as_ref(), languages)? };
    Ok((label.unwrap_or(path).into(), folder))
}

/// Has a worker decode greedily, and score both sets of references.
fn ask(
    model: PathBuf,
    device: Device,
    [correct, incorrect]: [Vec<Dialogue>; 2],
) -> Result<Answers> {
    let mut worker = Worker::start()?;
    // The test is of the model itself, as its authors ran it.
    worker.load(Load { protect: false, ..Load::new(model.into(), device) })?;
    let translations = worker.call_all(correct.iter().cloned().map(Translate::file))?;
    let mut score = |dialogues: Vec<Dialogue>| {
        let scores = worker.call_all(dialogues.into_iter().map(|dialogue| Score { dialogue }))?;
        Result::Ok(by_turn(scores, |score: ReferenceScore| (score.turn, score.log_probability)))
    };
    Ok(Answers {
        translations: by_turn(translations, |found: Translation| (found.turn, found.text)),
        log_probabilities: [score(correct)?, score(incorrect)?],
    })
}

/// `answers` has a list for each dialogue, and `split` takes an answer's turn from its value.
fn by_turn<A, T>(answers: Vec<Vec<A>>, split: fn(A) -> (usize, T)) -> HashMap<TurnId, T> {
    let each = answers.into_iter().enumerate().flat_map(|(dialogue, answers)| {
        answers.into_iter().map(split).map(move |(turn, value)| (TurnId { dialogue, turn }, value))
    });
    each.collect()
}

fn table(rows: &[Outcome], turns: usize, pairs: usize) -> Table {
    let titles = ["System", "BLEU, correct", "BLEU, incorrect", "Difference", "Prefers correct"];
    let cells = |row: &Outcome| {
        let cells = [
            row.name.clone(),
            format!("{:.2}", row.bleu_correct),
            format!("{:.2}", row.bleu_incorrect),
            format!("{:+.2}", row.bleu_incorrect - row.bleu_correct),
            format!("{:.1}%", 100.0 * row.prefers_correct as f64 / pairs as f64),
        ];
        cells.map(Into::into).into()
    };
    let note = format!(
        "BLEU is of {turns} greedy translations. The last column is the share of the {pairs} \
         differing pairs in which the correct reference is the more probable."
    );
    Table {
        titles: titles.map(Into::into).into(),
        rows: rows.iter().map(cells).collect(),
        notes: vec![note],
    }
}
