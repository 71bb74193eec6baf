//! `chat`.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::path::Path;

use console::style;
use mmt_dialogue::Turn;
use mmt_spec::Languages;

use super::input;
use super::interpreter::{Interpreter, Outcome, too_long};
use super::models::{HISTORY_TURNS, Models};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{note, one_line, print, print_json, printable};

const SPEAKERS: [&str; 2] = ["A", "B"];

pub async fn run(models: Models, global: &Global) -> Result {
    let mut chat = Chat::new(models.languages()?, models.has_reverse());
    let mut interpreter = Interpreter::start(&models).await?;
    let screen = Screen { is_typed: stdin().is_terminal(), json: global.json };
    screen.hint(&chat.rules());
    let mut outcome = Ok(());
    screen.prompt(&chat);
    for (number, line) in (1..).zip(input::open(Path::new("-"), "utf-8")?) {
        let turn = chat.read(&line?);
        match turn {
            None => screen.new_chat()?,
            Some(turn) if turn.text.is_empty() => screen.show(&turn, &chat)?,
            Some(turn) => {
                if let Err(problem) = chat.translate(turn, &mut interpreter).await? {
                    note(format!("warning: line {number}: {problem}"));
                    outcome = Err(Failure::Silent(2));
                }
                screen.show(chat.turns.last().expect("a turn was just added"), &chat)?;
            }
        }
        screen.prompt(&chat);
    }
    screen.hint("");
    outcome
}

/// Party 0 speaks the model's source language. So does party 1, unless a model reads its own.
struct Chat {
    languages: [String; 2],
    has_reverse: bool,
    /// The party whose turn it is.
    next: usize,
    turns: Vec<Turn>,
}

impl Chat {
    fn new(Languages { source, target }: Languages, has_reverse: bool) -> Self {
        Self { languages: [source, target], has_reverse, next: 0, turns: Vec::new() }
    }

    fn rules(&self) -> String {
        let [source, target] = &self.languages;
        let second = if self.has_reverse { target } else { source };
        format!(
            "A types in {source} and B in {second}, in turns. To speak out of turn, start with \
             `{source}:` or `{target}:`.\nAn empty line starts a new chat, and Ctrl-D ends."
        )
    }

    fn next_language(&self) -> &str {
        &self.languages[if self.has_reverse { self.next } else { 0 }]
    }

    /// The turn that a line holds. An empty line has none, and ends the chat.
    fn read(&mut self, line: &str) -> Option<Turn> {
        let line = line.trim();
        if line.is_empty() {
            (self.next, self.turns) = (0, Vec::new());
            return None;
        }
        // A Chinese keyboard types the wide colon.
        let named = line.split_once([':', '：']).and_then(|(tag, text)| {
            Some((self.languages.iter().position(|name| name.eq_ignore_ascii_case(tag))?, text))
        });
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
    async fn translate(
        &mut self,
        turn: Turn,
        interpreter: &mut Interpreter,
    ) -> Result<std::result::Result<(), String>> {
        if !self.has_reverse && turn.language == self.languages[1] {
            let problem = format!("only a --reverse-model can translate {}", turn.language);
            self.turns.push(turn);
            return Ok(Err(problem));
        }
        self.turns.drain(..self.turns.len().saturating_sub(HISTORY_TURNS));
        self.turns.push(turn);
        let outcome = interpreter.interpret(&[&self.turns]).await?.remove(0);
        let last = self.turns.last_mut().expect("a turn was just added");
        Ok(match outcome {
            Outcome::Translated(found) => {
                last.translation = Some(found.translation);
                Ok(())
            }
            Outcome::TooLong(tokens) => Err(too_long(tokens)),
            Outcome::Refused(problem) => Err(problem),
        })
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
        if self.is_typed || self.json { Ok(()) } else { print("") }
    }

    fn show(&self, turn: &Turn, chat: &Chat) -> Result {
        let translation = turn.translation.as_deref().map(one_line);
        match translation {
            _ if self.json => print_json(turn),
            _ if !self.is_typed => print(translation.unwrap_or_default()),
            Some(translation) => {
                let other = &chat.languages[usize::from(turn.language == chat.languages[0])];
                print(style(format!("  {}: {translation}", one_line(other))).cyan())
            }
            None => Ok(()),
        }
    }
}
