//! The worker process that translates the last turns of chats, for `chat` and `serve`.

use std::process::Stdio;

use mmt_dialogue::Turn;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::models::Models;
use super::translate::verdict;
use crate::failure::{Failure, Result};

pub struct Interpreter {
    process: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

/// What became of a chat's last turn.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Translated(Translated),
    /// The model would read only so many of its tokens.
    TooLong(usize),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub struct Translated {
    pub translation: String,
    /// Of `translation`.
    pub language: String,
    /// Whether a turn of the other party was left out for want of a translation.
    pub missing_context: bool,
}

impl Interpreter {
    /// Returns once the models are loaded.
    pub async fn start(models: &Models) -> Result<Self> {
        let mut command = Command::from(models.command("interpret")?);
        let process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut process = process.map_err(Failure::cannot("run mmt-worker"))?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let mut interpreter = Self { process, input, output: BufReader::new(output).lines() };
        interpreter.line().await?;
        Ok(interpreter)
    }

    /// An outcome for each chat.
    pub async fn interpret(&mut self, chats: &[&[Turn]]) -> Result<Vec<Outcome>> {
        let batch = serde_json::to_string(chats).map_err(Failure::cannot("write JSON"))?;
        // Writing fails only when the worker has exited, which its status tells better.
        self.input.write_all((batch + "\n").as_bytes()).await.ok();
        serde_json::from_str(&self.line().await?).map_err(Failure::cannot("read a translation"))
    }

    /// Waits for the worker's end, which never comes by itself while all is well.
    pub async fn failure(&mut self) -> Failure {
        let status = self.process.wait().await.map_err(Failure::cannot("run mmt-worker"));
        let early = Failure::Operation("mmt-worker ended early".into());
        status.and_then(verdict).err().unwrap_or(early)
    }

    async fn line(&mut self) -> Result<String> {
        match self.output.next_line().await.map_err(Failure::cannot("read a translation"))? {
            Some(line) => Ok(line),
            None => Err(self.failure().await),
        }
    }
}

pub fn too_long(tokens: usize) -> String {
    format!("the turn is longer than the {tokens} tokens that a model reads; send it in parts")
}
