//! The tensor half of `mmtctl chat` and `mmtctl serve`.
//!
//! It writes an empty line once the models are loaded. Then each line in is a JSON list of chats,
//! each a list of turns, and each line out a list of what became of their last turns.

use std::io;
use std::process::ExitCode;

use mmt_dialogue::Turn;
use mmt_train::{Error, Interpreter, Result};
use nix::sys::signal::{SigSet, Signal};

use crate::translate::{Models, exit, say};

pub fn run(models: Models) -> ExitCode {
    // A signal to all processes must leave it the requests that are under way. It ends with its input.
    SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM])
        .thread_block()
        .expect("both can be blocked");
    exit(mmt_train::with_threads(0, || interpret(&models)))
}

fn interpret(models: &Models) -> Result<()> {
    let (forward, reverse) = models.load()?;
    let mut interpreter = Interpreter::new([forward].into_iter().chain(reverse).collect());
    say("")?;
    for batch in serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter() {
        let chats: Vec<Vec<Turn>> =
            batch.map_err(|cause| Error::Invalid(format!("standard input: {cause}")))?;
        say(serde_json::json!(interpreter.interpret(chats)?))?;
    }
    Ok(())
}
