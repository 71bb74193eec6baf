//! `translate`.

mod worker;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;

use mmt_corpus::{Dialogue, Filler, Turn};
use mmt_spec::{Languages, files};
use serde::Deserialize;

pub use self::worker::verdict;
use self::worker::{Feed, Worker};
use super::input::{self, CorpusArgs, Input};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::local::sibling;
use crate::terminal::{note, one_line, print, print_file, print_json};

/// The most earlier turns that any model reads.
const HISTORY_TURNS: usize = 15;

#[derive(clap::Args)]
pub struct Args {
    /// The folder `model` of a job's output
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// What to translate: plain lines, unless --format is given [default: standard input]
    #[arg(default_value = "-", hide_default_value = true, conflicts_with = "job")]
    file: PathBuf,
    /// Read the lines as a chat between two people who take turns; an empty line ends a chat
    #[arg(long, conflicts_with_all = ["format", "job"])]
    dialogue: bool,
    /// Print the file in its own format, with the translations filled in
    #[arg(long, requires = "format", conflicts_with_all = ["slice", "job"])]
    fill: bool,
    /// A model of the other direction, to turn the other party's untranslated turns into context
    #[arg(long, value_name = "DIR")]
    reverse_model: Option<PathBuf>,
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
    #[command(flatten)]
    corpus: CorpusArgs,
}

fn length_penalty(text: &str) -> std::result::Result<f32, &'static str> {
    text.parse().ok().filter(|x| (0.0..=10.0).contains(x)).ok_or("not a number from 0 to 10")
}

pub fn run(args: Args, global: &Global) -> Result {
    let languages = languages(&args.model)?;
    let input = match args.corpus.format {
        Some(format) => {
            let source = args.corpus.source_in(&args.file, format, &languages);
            Some(Input::new(source, Some(languages.clone()))?)
        }
        None => args.corpus.job_input()?,
    };
    let (mut worker, mut feed) = Worker::start(command(&args)?, &languages.source)?;
    if let Some(input) = input.as_ref().filter(|_| args.fill) {
        let source = &input.sources[0];
        let translate = |dialogues: &[Dialogue]| worker.translate(&mut feed, dialogues);
        Filler { source, languages: &languages, translate, write: print_file }
            .fill(input::open(&args.file, source.encoding())?)?;
        let closed = feed.close();
        return worker.next().and(closed);
    }

    // The input may wait for ever, as a terminal does, so a failed worker leaves this thread behind.
    let feeder = std::thread::spawn(move || {
        match input {
            Some(input) => input.scan(|dialogue| feed.send(&dialogue, 0))?,
            None => send_lines(&args, &languages.source, &mut feed)?,
        }
        feed.close()
    });
    while let Some(text) = worker.next()? {
        if global.json { print_json(&text) } else { print(one_line(&text)) }?;
    }
    feeder.join().expect("feeding does not panic")
}

fn command(args: &Args) -> Result<Command> {
    let mut command = sibling("mmt-worker")?;
    command.args(["translate", "--device", &args.device, "--model"]).arg(&args.model);
    command.arg(format!("--beam={}", args.beam));
    command.arg(format!("--length-penalty={}", args.length_penalty));
    if let Some(folder) = &args.reverse_model {
        command.arg("--reverse-model").arg(folder);
    }
    Ok(command)
}

/// The direction of a saved model.
pub fn languages(model: &Path) -> Result<Languages> {
    #[derive(Deserialize)]
    struct Config {
        languages: Languages,
    }

    let path = model.join(files::MODEL_CONFIG);
    let config = std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice::<Config>(&json)?));
    config.map(|config| config.languages).map_err(|cause| {
        let remedy = "--model takes the folder `model` of a job's output";
        Failure::Input(format!("{}: {cause}; {remedy}", path.display()))
    })
}

/// Sends each line as it comes, after those before it in its chat.
fn send_lines(args: &Args, language: &str, feed: &mut Feed) -> Result {
    if input::is_stdin(&args.file) && io::stdin().is_terminal() {
        note(format!("Type lines in {}. Ctrl-D ends.", one_line(language)));
    }
    let mut chat = Dialogue::default();
    for (line, speaker) in args.corpus.lines(&args.file)?.zip(["A", "B"].into_iter().cycle()) {
        let text = line?.trim().to_owned();
        let is_alone = !args.dialogue || text.is_empty();
        let kept = if is_alone { 0 } else { chat.turns.len().min(HISTORY_TURNS) };
        chat.turns.drain(..chat.turns.len() - kept);
        let (speaker, language) = (Some(speaker.into()), language.into());
        chat.turns.push(Turn { speaker, language, text, translation: None });
        feed.send(&chat, kept)?;
        if is_alone {
            chat.turns.clear();
        }
    }
    Ok(())
}
