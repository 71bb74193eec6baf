//! `contrast`: the contrastive test of Bao et al., section 5.2.

mod spacing;

use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use mmt_dialogue::Dialogue;
use mmt_spec::{BleuTokenizer, files};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::models::languages;
use super::runs::labelled;
use super::score::test_set::{Chats, ReferenceArgs, TestSet};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::local::sibling;
use crate::table::{Table, TableArgs};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Output folders, or the folder `model` of each. NAME=DIR names a row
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
    #[arg(long, default_value = "auto", value_parser = ["auto", "cpu", "cuda"])]
    device: String,
    #[command(flatten)]
    style: TableArgs,
}

#[derive(Serialize)]
struct Row {
    name: String,
    bleu_correct: f64,
    bleu_incorrect: f64,
    /// The pairs in which the correct reference has the higher probability.
    prefers_correct: usize,
}

/// What the worker says of a turn.
#[derive(Deserialize)]
struct Answer {
    translation: String,
    /// Of the reference.
    log_probability: f64,
}

pub fn run(mut args: Args, global: &Global) -> Result {
    let models: Vec<_> = args.models.iter().map(|argument| model(argument)).collect();
    let target = args.correct.language.get_or_insert(languages(&models[0].1)?.target).clone();
    let test = args.correct.require(None)?;
    let chats = test.chats("the contrastive test")?;
    let (correct, incorrect) = (test.lines(), read_incorrect(&args, &test)?);
    let pairs: Vec<_> =
        (0..correct.len()).filter(|&turn| correct[turn] != incorrect[turn]).collect();
    if pairs.is_empty() {
        let path = args.incorrect.display();
        return Err(Failure::Input(format!(
            "no line of {path} differs from the correct reference"
        )));
    }
    let dialogues = [chats.dialogues.clone(), with_references(chats, &incorrect)].concat();

    let mut rows = Vec::new();
    for (name, folder) in models {
        let own = languages(&folder)?;
        if (&own.source, &own.target) != (&chats.source, &target) {
            return Err(Failure::Input(format!(
                "{name} translates {} to {}, and the test is of {} to {target}",
                own.source, own.target, chats.source
            )));
        }
        let answers = ask(&folder, &args.device, &dialogues)?;
        if answers.len() != 2 * correct.len() {
            return Err(Failure::Operation("mmt-worker did not answer for every turn".into()));
        }
        let (right, wrong) = answers.split_at(correct.len());
        let translations: Vec<_> = right.iter().map(|answer| &answer.translation).collect();
        let bleu = |references: &[String]| {
            let score = mmt_metrics::bleu(
                &translations,
                &[references.to_vec()],
                BleuTokenizer::of(&target),
            );
            score.map(|score| score.value).map_err(Failure::input)
        };
        let is_preferred =
            |&&turn: &&usize| right[turn].log_probability > wrong[turn].log_probability;
        rows.push(Row {
            name,
            bleu_correct: bleu(correct)?,
            bleu_incorrect: bleu(&incorrect)?,
            prefers_correct: pairs.iter().filter(is_preferred).count(),
        });
    }
    if global.json {
        return print_json(&json!({"turns": correct.len(), "pairs": pairs.len(), "systems": rows}));
    }
    print(table(&rows, correct.len(), pairs.len()).render(args.style.table))
}

/// A row's name, and its saved model.
fn model(argument: &str) -> (String, PathBuf) {
    let (label, path) = labelled(argument);
    let inner = Path::new(path).join(files::MODEL_DIR);
    (label.unwrap_or(path).into(), if inner.is_dir() { inner } else { path.into() })
}

fn read_incorrect(args: &Args, test: &TestSet) -> Result<Vec<String>> {
    let lines = args.correct.translations(&args.incorrect, test)?;
    let lines = (1..).zip(lines.iter().zip(test.lines())).map(|(number, (line, correct))| {
        let refuse =
            |cause| Failure::Input(format!("{}:{number}: {cause}", args.incorrect.display()));
        match line.trim() {
            "" => Err(refuse("the reference is empty")),
            line if args.tokenized => Ok(spacing::restore(line, correct)),
            line if line.contains(spacing::BPE_MARK) => {
                Err(refuse("this is BPE; give --tokenized"))
            }
            line => Ok(line.to_owned()),
        }
    });
    lines.collect()
}

/// No encoder reads the references of earlier scored turns, so all can change at once.
fn with_references(chats: &Chats, references: &[String]) -> Vec<Dialogue> {
    let mut dialogues = chats.dialogues.clone();
    for ((dialogue, turn), reference) in chats.scored().zip(references) {
        let turn = &mut dialogues[dialogue].turns[turn];
        turn.text = turn.sides(&chats.source)[0].to_owned();
        (turn.language, turn.translation) = (chats.source.clone(), Some(reference.clone()));
    }
    dialogues
}

/// Has the worker decode greedily, and weigh the references.
fn ask(model: &Path, device: &str, dialogues: &[Dialogue]) -> Result<Vec<Answer>> {
    let mut worker = sibling("mmt-worker")?;
    worker.args(["contrast", "--device", device, "--model"]);
    worker.arg(model).stderr(Stdio::inherit());
    let mut run = || {
        let mut input = BufWriter::new(tempfile::tempfile()?);
        for dialogue in dialogues {
            writeln!(input, "{}", json!(dialogue))?;
        }
        input.rewind()?;
        worker.stdin(input.into_inner()?).output()
    };
    let output = run().map_err(Failure::cannot("run mmt-worker"))?;
    super::translate::verdict(output.status)?;
    let answers = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    answers.map(|answer| answer.map_err(Failure::cannot("read mmt-worker's answer"))).collect()
}

fn table(rows: &[Row], turns: usize, pairs: usize) -> Table {
    let titles = ["System", "BLEU, correct", "BLEU, incorrect", "Difference", "Prefers correct"];
    let cells = |row: &Row| {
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
