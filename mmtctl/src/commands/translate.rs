//! `translate`. Only the worker links tensor code, so the input is read here and piped to it.

use std::fs;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use mmt_corpus::{Dialogue, Turn};
use mmt_spec::{Languages, files};
use serde::Deserialize;

use super::input::{self, CorpusArgs};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::local::sibling;
use crate::terminal::{note, one_line, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The folder `model` of a job's output
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// What to translate [default: standard input]
    #[arg(default_value = "-", hide_default_value = true, conflicts_with = "job")]
    file: PathBuf,
    /// Read the lines as a chat between two people who take turns; an empty line ends a chat
    #[arg(long, conflicts_with_all = ["format", "job"])]
    dialogue: bool,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// How many hypotheses the search keeps; 1 is greedy
    #[arg(long, value_name = "N", default_value_t = 4)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=64))]
    beam: u8,
    /// Higher values favour longer translations
    #[arg(long, value_name = "X", default_value_t = 0.6, value_parser = length_penalty)]
    length_penalty: f32,
    /// Where to compute
    #[arg(long, default_value = "auto", value_parser = ["auto", "cpu", "cuda"])]
    device: String,
}

fn length_penalty(text: &str) -> std::result::Result<f32, &'static str> {
    text.parse().ok().filter(|x| (0.0..=10.0).contains(x)).ok_or("not a number from 0 to 10")
}

pub fn run(args: Args, global: &Global) -> Result {
    let languages = languages(&args.model)?;
    let dialogues = read(&args, &languages)?;
    let source = &languages.source;
    let mut spoken = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in(source));
    if !dialogues.is_empty() && spoken.next().is_none() {
        return Err(Failure::Input(format!("no turn is spoken in {source}, the model's source")));
    }

    let mut command = sibling("mmt-worker")?;
    command.args(["translate", "--device", &args.device, "--model"]).arg(&args.model);
    command.arg(format!("--beam={}", args.beam));
    command.arg(format!("--length-penalty={}", args.length_penalty));
    translate(command, &dialogues, global.json)
}

fn languages(model: &Path) -> Result<Languages> {
    #[derive(Deserialize)]
    struct Config {
        languages: Languages,
    }

    let path = model.join(files::MODEL_CONFIG);
    let config = fs::read(&path).and_then(|json| Ok(serde_json::from_slice::<Config>(&json)?));
    config.map(|config| config.languages).map_err(|cause| {
        let remedy = "--model takes the folder `model` of a job's output";
        Failure::Input(format!("{}: {cause}; {remedy}", path.display()))
    })
}

fn read(args: &Args, languages: &Languages) -> Result<Vec<Dialogue>> {
    if let Some((dialogues, _)) = args.corpus.of_job()? {
        return Ok(dialogues);
    }
    if input::is_stdin(&args.file) && io::stdin().is_terminal() {
        note(format!("Type lines in {}, then press Ctrl-D.", one_line(&languages.source)));
    }
    if let Some(format) = args.corpus.format {
        return input::dialogues(&args.file, format, languages);
    }
    let lines = input::lines(&args.file)?;
    let same_chat =
        |a: &String, b: &String| args.dialogue && !a.trim().is_empty() && !b.trim().is_empty();
    Ok(lines.chunk_by(same_chat).map(|chat| dialogue(chat, &languages.source)).collect())
}

fn dialogue(lines: &[String], language: &str) -> Dialogue {
    let turns = lines.iter().zip(["A", "B"].into_iter().cycle()).map(|(text, speaker)| Turn {
        speaker: Some(speaker.into()),
        language: language.into(),
        text: text.clone(),
        translation: None,
    });
    Dialogue { id: String::new(), turns: turns.collect() }
}

fn translate(mut command: Command, dialogues: &[Dialogue], json: bool) -> Result {
    let cannot_run = || Failure::cannot("run mmt-worker");
    let mut worker =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(cannot_run())?;
    let (input, output) = worker.stdin.take().zip(worker.stdout.take()).expect("both are piped");
    let relayed = std::thread::scope(|scope| {
        // Feeding fails only when the worker has exited, which its status tells better.
        scope.spawn(|| feed(input, dialogues));
        relay(output, json).inspect_err(|_| drop(worker.kill()))
    });
    let status = worker.wait().map_err(cannot_run())?;
    relayed?;
    match status.code() {
        Some(0) => Ok(()),
        // It has said why on standard error.
        Some(2) => Err(Failure::Silent(2)),
        Some(1) => Err(Failure::Silent(1)),
        _ => Err(Failure::Operation(format!("mmt-worker ended with {status}"))),
    }
}

fn feed(input: ChildStdin, dialogues: &[Dialogue]) -> io::Result<()> {
    let mut input = BufWriter::new(input);
    for dialogue in dialogues {
        serde_json::to_writer(&mut input, dialogue)?;
        writeln!(input)?;
    }
    input.flush()
}

fn relay(output: ChildStdout, json: bool) -> Result {
    BufReader::new(output).lines().try_for_each(|line| {
        let text = line.and_then(|line| Ok(serde_json::from_str::<String>(&line)?));
        let text = text.map_err(Failure::cannot("read a translation"))?;
        if json { print_json(&text) } else { print(one_line(&text)) }
    })
}
