//! The `chat` command: two people type in turns, and see each other's turns translated.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::path::Path;

use console::style;
use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::Languages;
use mmt_translate_protocol::{HISTORY_TURNS, Refusal, Translate, Translation};
use serde::Serialize;

use super::details::{Details, DetailsArgs};
use super::input;
use super::models::worker::Worker;
use super::models::{Direction, Models};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{json, note, one_line, printable, stream};

const SPEAKERS: [&str; 2] = ["A", "B"];
const CUT_OFF: &str = "the translation was cut off, because the model did not end it";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    details: DetailsArgs,
}

pub fn run(Args { models, details }: Args, global: &Global) -> Result {
    let (mut worker, direction) = models.start()?;
    let mut chat = Chat::new(direction);
    let screen = Screen { is_typed: stdin().is_terminal(), json: global.json || details.details };
    screen.hint(&chat.rules());
    let mut outcome = Ok(());
    screen.prompt(&chat);
    for (number, line) in (1..).zip(input::open(Path::new("-"), "utf-8")?) {
        let turn = chat.read(&line?);
        match turn {
            None => screen.new_chat()?,
            Some(turn) if turn.text.is_empty() => screen.show(&turn, None, &chat)?,
            Some(turn) => {
                let translation = chat.translate(turn, details, &mut worker)?;
                match &translation {
                    Ok(done) if done.is_cut_off => {
                        note(format!("warning: line {number}: {CUT_OFF}"))
                    }
                    Ok(_) => {}
                    Err(problem) => {
                        note(format!("warning: line {number}: {}", printable(problem)));
                        outcome = Err(Failure::Silent(2));
                    }
                }
                let details = translation.iter().find(|_| details.details).map(Details::from);
                screen.show(chat.turns.last().expect("a turn was just added"), details, &chat)?;
            }
        }
        screen.prompt(&chat);
    }
    screen.hint("");
    outcome
}

/// A line of the output in JSON.
#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    turn: &'a Turn,
    #[serde(flatten)]
    details: Option<Details<'a>>,
}

/// Party 0 speaks the source language. So does party 1, unless a model reads its own.
struct Chat {
    languages: [String; 2],
    is_two_way: bool,
    /// The party whose turn it is.
    next: usize,
    turns: Vec<Turn>,
}

impl Chat {
    fn new(Direction { languages, is_two_way, .. }: Direction) -> Self {
        let Languages { source, target } = languages;
        Self { languages: [source, target], is_two_way, next: 0, turns: Vec::new() }
    }

    fn rules(&self) -> String {
        let [source, target] = &self.languages;
        let second = if self.is_two_way { target } else { source };
        format!(
            "A types in {source} and B in {second}, in turns. To speak out of turn, start with \
             `{source}:` or `{target}:`.\nAn empty line starts a new chat, and Ctrl-D ends."
        )
    }

    fn next_language(&self) -> &str {
        &self.languages[if self.is_two_way { self.next } else { 0 }]
    }

    /// The turn that a line holds. An empty line has none, and ends the chat.
    fn read(&mut self, line: &str) -> Option<Turn> {
        let line = line.trim();
        if line.is_empty() {
            (self.next, self.turns) = (0, Vec::new());
            return None;
        }
        // A Chinese keyboard types the wide colon.
        let named = line
            .split_once([':', '：'])
            .and_then(|(tag, text)| Some((mmt_language::find(tag, &self.languages)?, text)));
        let (party, language, text) = match named {
            Some((party, text)) => (party, self.languages[party].as_str(), text.trim()),
            None => (self.next, self.next_language(), line),
        };
        let speaker = Some(SPEAKERS[party].into());
        let turn =
            Turn { speaker, language: language.into(), text: text.into(), translation: None };
        self.next = if text.is_empty() { party } else { 1 - party };
        Some(turn)
    }

    /// Adds a turn. The inner error says why it stays untranslated.
    fn translate(
        &mut self,
        turn: Turn,
        details: DetailsArgs,
        worker: &mut Worker,
    ) -> Result<std::result::Result<Translation, String>> {
        self.turns.drain(..self.turns.len().saturating_sub(HISTORY_TURNS));
        self.turns.push(turn);
        let call = Translate::newest(Dialogue::chat(String::new(), self.turns.clone()));
        let translation = match worker.try_call(details.ask(call))? {
            Ok(mut translations) => translations.pop().expect("the newest turn is translated"),
            Err(failed @ Refusal::Failed(_)) => return Err(failed.into()),
            Err(refusal) => return Ok(Err(refusal.to_string())),
        };
        self.turns[translation.turn].translation = Some(translation.text.clone());
        Ok(Ok(translation))
    }
}

/// A person gets prompts. A script gets a line for each line or, in JSON, for each turn.
struct Screen {
    is_typed: bool,
    json: bool,
}

impl Screen {
    fn hint(&self, text: &str) {
        if self.is_typed {
            note(style(printable(text)).for_stderr().dim());
        }
    }

    fn prompt(&self, chat: &Chat) {
        if self.is_typed {
            let prompt = format!("{} {}>", SPEAKERS[chat.next], one_line(chat.next_language()));
            write!(stderr(), "{} ", style(prompt).for_stderr().bold()).ok();
        }
    }

    fn new_chat(&self) -> Result {
        self.hint("A new chat.");
        if self.is_typed || self.json { Ok(()) } else { stream("") }
    }

    fn show(&self, turn: &Turn, details: Option<Details>, chat: &Chat) -> Result {
        let translation = turn.translation.as_deref().map(one_line);
        match translation {
            _ if self.json => stream(json(&Shown { turn, details })?),
            _ if !self.is_typed => stream(translation.unwrap_or_default()),
            Some(translation) => {
                let other = &chat.languages[usize::from(turn.language == chat.languages[0])];
                stream(style(format!("  {}: {translation}", one_line(other))).cyan())
            }
            None => Ok(()),
        }
    }
}
