//! The `translate` command: a file or standard input in, translations out.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use mmt_dialogue::{Dialogue, Turn, TurnId};
use mmt_spec::Source;
use mmt_translate_protocol::{HISTORY_TURNS, Translate, Translation, Warnings};
use serde::Serialize;

use super::details::{Details, DetailsArgs};
use super::input::{self, CorpusArgs, Input};
use super::models::worker::Worker;
use super::models::{Direction, Models};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{self, note, one_line, print_file};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: Models,
    /// What to translate: plain lines, unless its name or --format says otherwise [default: standard input]
    #[arg(default_value = "-", hide_default_value = true, conflicts_with = "job")]
    file: PathBuf,
    /// Read the lines as a chat between two people who take turns; an empty line ends a chat
    #[arg(long, conflicts_with_all = ["format", "columns", "job"])]
    dialogue: bool,
    /// Print the file in its own format, with the translations filled in
    #[arg(long, conflicts_with_all = ["slice", "job", "details"])]
    fill: bool,
    #[command(flatten)]
    details: DetailsArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
}

/// What a run has read and written so far.
#[derive(Default)]
struct Tally {
    has_turns: bool,
    has_translations: bool,
    warnings: Warnings,
}

/// A line of the output of `--details`.
#[derive(Serialize)]
struct Detailed<'a> {
    /// The dialogue's id and the turn's index in it, which plain lines do not have.
    #[serde(skip_serializing_if = "Option::is_none")]
    dialogue: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<usize>,
    text: &'a str,
    translation: &'a str,
    #[serde(flatten)]
    details: Details<'a>,
}

/// How translations are printed, one on each line.
struct Output {
    details: DetailsArgs,
    json: bool,
}

impl Output {
    /// `dialogue` is the one that was translated. Only `--details` has kept it.
    fn line(&self, translation: &Translation, dialogue: Option<&Dialogue>) -> Result<String> {
        let Some(Dialogue { id, turns, .. }) = dialogue else {
            let text = &translation.text;
            return if self.json {
                terminal::json(text)
            } else {
                Ok(one_line(&translation.line()))
            };
        };
        let dialogue = Some(id.as_str()).filter(|id| !id.is_empty());
        terminal::json(&Detailed {
            dialogue,
            turn: dialogue.and(Some(translation.turn)),
            text: &turns[translation.turn].text,
            translation: &translation.text,
            details: translation.into(),
        })
    }
}

pub fn run(args: Args, global: &Global) -> Result {
    let (worker, direction) = args.models.start()?;
    let languages = direction.languages.clone();
    let input = match args.corpus.job_input()? {
        None if args.fill || (!args.dialogue && args.corpus.has_format(&args.file)) => {
            let source = args.corpus.source(Some(&args.file));
            let mut input = Input::new(source, Some(&languages), Some(&languages))?;
            // A program that waits for each answer must hear of a bad line at once.
            input.listed_bad_rows = input::is_stdin(&args.file).then_some(1);
            Some(input)
        }
        of_job => of_job,
    };
    let output = Output { details: args.details, json: global.json };
    let tally = match input {
        Some(input) if args.fill => fill(&args, &input.sources[0], &direction, worker)?,
        Some(input) => print_while_reading(worker, &output, move |send| {
            input.scan(|it| send(direction.spoken_turns(it))).map(drop)
        })?,
        None if args.dialogue && direction.reads_targets => {
            print_in_order(&args, &languages.source, worker, &output)?
        }
        None => {
            let language = languages.source.clone();
            print_while_reading(worker, &output, move |send| {
                send_lines(&args, &language, &mut |call| send(call).map(|()| None))
            })?
        }
    };
    tally.warnings.lines().iter().for_each(|warning| note(format!("warning: {warning}")));
    if tally.has_turns && !tally.has_translations {
        let source = languages.source;
        return Err(Failure::Input(format!("no turn is spoken in {source}, the model's source")));
    }
    Ok(())
}

fn fill(args: &Args, source: &Source, direction: &Direction, mut worker: Worker) -> Result<Tally> {
    let mut tally = Tally::default();
    let translate = |dialogues: &[Dialogue]| {
        tally.has_turns |= dialogues.iter().any(|dialogue| !dialogue.turns.is_empty());
        let answers =
            worker.call_all(dialogues.iter().map(|it| direction.spoken_turns(it.clone())))?;
        let mut found = Vec::new();
        for (dialogue, translations) in answers.into_iter().enumerate() {
            for translation in translations {
                tally.has_translations = true;
                tally.warnings.count(&translation);
                found.push((TurnId { dialogue, turn: translation.turn }, translation.text));
            }
        }
        Ok(found)
    };
    let stream = input::is_stdin(&args.file).then(|| (input::STDIN, io::stdin()));
    let skipped = mmt_dialogue::fill(source, &direction.languages, stream, translate, print_file)?;
    input::report(source, &skipped);
    Ok(tally)
}

/// Prints the translations of the calls that `read` sends, while it is still reading.
fn print_while_reading(
    worker: Worker,
    output: &Output,
    read: impl FnOnce(&mut dyn FnMut(Translate) -> Result) -> Result + Send + 'static,
) -> Result<Tally> {
    let Worker { mut process, mut requests, mut responses } = worker;
    let ((sent, ids), details) = (mpsc::channel(), output.details);
    // The input may wait for ever, as a terminal does, so a failure leaves this thread behind.
    let reader = thread::spawn(move || {
        let mut has_turns = false;
        read(&mut |call| {
            has_turns |= !call.dialogue.turns.is_empty();
            let dialogue = details.details.then(|| call.dialogue.clone());
            let id = requests.send([details.ask(call)]).start;
            // Nobody receives only when the command is failing, and has its own reason.
            sent.send((id, dialogue)).map_err(|_| Failure::Silent(1))
        })?;
        Result::Ok(has_turns)
    });
    let mut tally = Tally::default();
    for (id, dialogue) in ids {
        let translations = responses.wait_for::<Translate>(id)?.ok_or_else(|| process.failure())?;
        for translation in translations? {
            tally.has_translations = true;
            tally.warnings.count(&translation);
            terminal::stream(output.line(&translation, dialogue.as_ref())?)?;
        }
    }
    Ok(Tally { has_turns: reader.join().expect("reading does not panic")?, ..tally })
}

/// Waits for each line's translation, which the model continues from in the next.
fn print_in_order(
    args: &Args,
    language: &str,
    mut worker: Worker,
    output: &Output,
) -> Result<Tally> {
    let mut tally = Tally::default();
    send_lines(args, language, &mut |call| {
        let dialogue = output.details.details.then(|| call.dialogue.clone());
        let mut found = worker.call(output.details.ask(call))?;
        let translation = found.pop().expect("the newest turn is translated");
        tally.warnings.count(&translation);
        terminal::stream(output.line(&translation, dialogue.as_ref())?)?;
        Ok(Some(translation.text))
    })?;
    Ok(tally)
}

/// Sends each line as it comes, after those before it in its chat. `send` may give its translation.
fn send_lines(
    args: &Args,
    language: &str,
    send: &mut dyn FnMut(Translate) -> Result<Option<String>>,
) -> Result {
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
        let translation = send(Translate::newest(chat.clone()))?;
        chat.turns.last_mut().expect("a turn was just added").translation = translation;
        if is_alone {
            chat.turns.clear();
        }
    }
    Ok(())
}
