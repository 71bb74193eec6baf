//! `translate`.

mod worker;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use mmt_dialogue::{Dialogue, Filler, Turn};

pub use self::worker::verdict;
use self::worker::{Feed, Worker};
use super::input::{self, CorpusArgs, Input};
use super::models::{HISTORY_TURNS, Models};
use crate::Global;
use crate::failure::Result;
use crate::terminal::{note, one_line, print, print_file, print_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: Models,
    /// What to translate: plain lines, unless --format is given [default: standard input]
    #[arg(default_value = "-", hide_default_value = true, conflicts_with = "job")]
    file: PathBuf,
    /// Read the lines as a chat between two people who take turns; an empty line ends a chat
    #[arg(long, conflicts_with_all = ["format", "job"])]
    dialogue: bool,
    /// Print the file in its own format, with the translations filled in
    #[arg(long, requires = "format", conflicts_with_all = ["slice", "job"])]
    fill: bool,
    #[command(flatten)]
    corpus: CorpusArgs,
}

pub fn run(args: Args, global: &Global) -> Result {
    let languages = args.models.languages()?;
    let input = match args.corpus.format {
        Some(format) => {
            let source = args.corpus.source_in(&args.file, format, &languages);
            Some(Input::new(source, Some(languages.clone()))?)
        }
        None => args.corpus.job_input()?,
    };
    let (mut worker, mut feed) =
        Worker::start(args.models.command("translate")?, &languages.source)?;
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
