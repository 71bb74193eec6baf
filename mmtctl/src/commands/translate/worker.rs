//! Only the worker links tensor code, so dialogues are piped to it, and translations back.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use mmt_dialogue::{Dialogue, Turn};
use serde::Serialize;

use crate::failure::{Failure, Result};

pub struct Worker {
    process: Child,
    answers: io::Lines<BufReader<ChildStdout>>,
}

/// The worker's input. It ends when this is dropped.
pub struct Feed {
    input: ChildStdin,
    language: String,
    /// How many turns have been sent, and how many of them will be translated.
    turns: usize,
    spoken: usize,
}

#[derive(Serialize)]
struct Request<'a> {
    /// How many of the first turns are only context.
    context: usize,
    turns: &'a [Turn],
}

impl Worker {
    /// `language` is the one that the model translates from.
    pub fn start(mut command: Command, language: &str) -> Result<(Self, Feed)> {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.map_err(Failure::cannot("run mmt-worker"))?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let feed = Feed { input, language: language.into(), turns: 0, spoken: 0 };
        Ok((Self { process, answers: BufReader::new(output).lines() }, feed))
    }

    /// The next translation, or none once the worker has ended well.
    pub fn next(&mut self) -> Result<Option<String>> {
        if let Some(line) = self.answers.next() {
            let text = line.and_then(|line| Ok(serde_json::from_str(&line)?));
            return text.map(Some).map_err(Failure::cannot("read a translation"));
        }
        let status = self.process.wait().map_err(Failure::cannot("run mmt-worker"))?;
        verdict(status).map(|()| None)
    }

    /// Sends some dialogues, and waits for all their translations.
    pub fn translate(&mut self, feed: &mut Feed, dialogues: &[Dialogue]) -> Result<Vec<String>> {
        let due = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in(&feed.language)).count();
        std::thread::scope(|scope| {
            // Feeding fails only when the worker has exited, which its status tells better.
            scope.spawn(|| dialogues.iter().try_for_each(|dialogue| feed.send(dialogue, 0)));
            let early = || Failure::Operation("mmt-worker ended early".into());
            let answers: Result<_> = (0..due).map(|_| self.next()?.ok_or_else(early)).collect();
            // Else the other thread could wait for ever.
            answers.inspect_err(|_| drop(self.process.kill()))
        })
    }
}

/// What the end of a worker process means for the command.
pub fn verdict(status: ExitStatus) -> Result {
    match status.code() {
        Some(0) => Ok(()),
        // It has said why on standard error.
        Some(2) => Err(Failure::Silent(2)),
        Some(1) => Err(Failure::Silent(1)),
        _ => Err(Failure::Operation(format!("mmt-worker ended with {status}"))),
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Feed {
    /// The first `context` turns get no translation.
    pub fn send(&mut self, dialogue: &Dialogue, context: usize) -> Result {
        self.turns += dialogue.turns.len();
        self.spoken += dialogue.spoken_in(&self.language).count();
        let request = serde_json::to_string(&Request { context, turns: &dialogue.turns });
        let sent = request
            .map_err(io::Error::from)
            .and_then(|json| self.input.write_all((json + "\n").as_bytes()));
        sent.map_err(Failure::cannot("reach mmt-worker"))
    }

    /// Ends the input, and refuses one that was all in the other language.
    pub fn close(self) -> Result {
        if self.turns > 0 && self.spoken == 0 {
            let language = self.language;
            return Err(Failure::Input(format!(
                "no turn is spoken in {language}, the model's source"
            )));
        }
        Ok(())
    }
}
